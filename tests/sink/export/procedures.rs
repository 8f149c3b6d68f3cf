//! `--call`.

use super::harness::*;

fn with_procedure(engine: Engine) -> Database {
    let table = "CREATE TABLE t (seq serial, id int UNIQUE, name varchar(20), day date)";
    let (parameters, body) =
        ("(k int, label varchar(9), d date)", "INSERT INTO t (id, name, day) VALUES (k, upper(label), d)");
    let body = if engine == Postgres { format!("LANGUAGE sql AS '{body}'") } else { body.into() };
    Database::new(engine, &format!("{table}; CREATE PROCEDURE put{parameters} {body}"))
}

#[test]
fn each_record_is_one_call_in_the_files_order() {
    let dir = input((1..=300).rev().map(|id| format!("{id},ann,2025-01-02\n")).collect::<String>() + "0,null,null\n");
    for engine in SERVERS {
        let db = with_procedure(engine);
        db.export(&dir, "--call put -m 4").generic(SMALL_TRANSACTIONS).loads(301);
        let expected = (1..=300).rev().map(|id| format!("{id}|ANN|2025-01-02")).chain(["0|<NULL>|<NULL>".into()]);
        assert_eq!(db.lines("SELECT id, name, day FROM t ORDER BY seq"), Vec::from_iter(expected));
    }
}

#[test]
fn a_postgresql_function_can_be_called_too() {
    let function = "CREATE FUNCTION put(int, text) RETURNS void LANGUAGE sql AS 'INSERT INTO t VALUES ($1, $2, 0)'";
    let db = Database::new(Postgres, &format!("{PEOPLE}; {function}"));
    db.export(&input("1,ann\n2,null\n"), "--call put").loads(2);
    assert_eq!(db.stored(), ["1|ann|0", "2|<NULL>|0"]);
}

#[test]
fn a_mysql_procedure_may_return_rows() {
    for engine in MYSQL_FAMILY {
        let procedure = "CREATE PROCEDURE put(k int) BEGIN INSERT INTO t (id) VALUES (k); SELECT k; END";
        let db = Database::new(engine, &format!("{PEOPLE};\nDELIMITER //\n{procedure}//"));
        db.export(&input("1\n2\n3\n"), "--call put").loads(3);
        assert_eq!(db.ids(), [1, 2, 3]);
    }
}

#[test]
fn named_columns_go_to_the_parameters_of_those_names() {
    for engine in SERVERS {
        let db = with_procedure(engine);
        db.export(&input("d,k,label\n2025-01-02,1,ann\n"), "--call put --input-csv").loads(1);
        assert_eq!(db.lines("SELECT id, name, day FROM t"), ["1|ANN|2025-01-02"]);
    }
}

#[test]
fn a_call_that_fails_is_a_bad_record() {
    for engine in SERVERS {
        let (db, dir) = (with_procedure(engine), input("1,a,null\n2,b,null\n1,c,null\n3,d,someday\n4,e,null\n"));
        db.export(&input("1,a,null\n1,b,null\n"), "--call put --atomic").stops(&["part:2", "help:"]);
        assert_eq!(db.stored(), NO_ROWS);
        db.export(&dir, "--call put --max-errors 2 --reject-dir rejects").loads(3);
        assert_eq!((db.ids(), rejected_lines(&dir)), (vec![1, 2, 4], vec![3, 4]));
    }
}

#[test]
fn a_procedure_that_does_not_exist_is_named() {
    for engine in ENGINES {
        let fact = if engine == Sqlite { "procedure" } else { "absent" };
        Database::new(engine, PEOPLE).export(&input("1\n"), "--call absent").stops(&[fact]);
    }
}
