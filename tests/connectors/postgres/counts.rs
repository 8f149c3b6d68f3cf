//! Every run compares its rows with the counts that the server gives anyway.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

use super::*;

/// The same login through a proxy that may change or empty each of the server's messages.
fn through_faulty_proxy(db: &Login, spoil: fn(&mut Vec<u8>)) -> Login {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let login = Login { port: listener.local_addr().unwrap().port(), ..db.with_parameters("sslmode=disable") };
    let address = (db.host.clone(), db.port);
    let pass_messages = move |mut server: &TcpStream, mut client: &TcpStream| -> std::io::Result<()> {
        loop {
            let mut message = vec![0; 5];
            server.read_exact(&mut message)?;
            message.resize(1 + u32::from_be_bytes(message[1..].try_into().unwrap()) as usize, 0);
            server.read_exact(&mut message[5..])?;
            spoil(&mut message);
            client.write_all(&message)?;
        }
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(&address).unwrap();
            client.set_nodelay(true).unwrap();
            let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            std::thread::spawn(move || (std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
            std::thread::spawn(move || (pass_messages(&server, &client), client.shutdown(Shutdown::Both)));
        }
    });
    login
}

#[test]
fn a_row_that_is_lost_on_the_way_fails_the_import() {
    let db = people(Postgres);
    let drop_bob = |message: &mut Vec<u8>| {
        if message.windows(3).any(|bytes| bytes == b"bob") {
            message.clear();
        }
    };
    through_faulty_proxy(&db, drop_bob).import("--table people --retries 0").fails(&["sent 3 rows, and 2 arrived"]);
}

#[test]
fn an_insert_that_the_server_counts_short_fails_the_export() {
    let db = Database::new(Postgres, "CREATE TABLE t (id int, pad text)");
    let count_short = |message: &mut Vec<u8>| {
        if let [b'C', .., b' ', count @ b'3', 0] = &mut message[..] {
            *count = b'2';
        }
    };
    for flags in ["--table t --no-direct", "--table t --direct"] {
        let command = export(&through_faulty_proxy(&db, count_short), &records(1..=3, "x"), flags);
        command.fails(&["3 rows were sent, and the server counted 2"]);
    }
    assert_eq!(db.value("SELECT count(*) FROM t"), "0");
}

#[test]
fn a_trigger_may_send_rows_to_another_table() {
    let db = Database::new(
        Postgres,
        "CREATE TABLE t (id int, pad text); CREATE TABLE child () INHERITS (t);
         CREATE FUNCTION route() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO child SELECT NEW.*; RETURN NULL; END';
         CREATE TRIGGER route BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION route()",
    );
    export(&db, &records(1..=3, "x"), "--table t").succeeds();
    assert_eq!(db.value("SELECT count(*) FROM child"), "3");
}
