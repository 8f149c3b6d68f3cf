//! `docs/recipes.md` is run as it is written, and must print what it shows.

use std::{fs, process};

use crate::support::*;

#[test]
fn each_recipe_prints_what_the_page_shows() {
    let dir = Directory::new();
    dir.write("examples/shop.db", fs::read(in_project("examples/shop.db")).unwrap());
    fs::create_dir(dir.path("bin")).unwrap();
    std::os::unix::fs::symlink(BINARY, dir.path("bin/sqarrow")).unwrap();

    let page = fs::read_to_string(in_project("docs/recipes.md")).unwrap();
    let blocks = Vec::from_iter(page.split("```").skip(1).step_by(2));
    assert!(blocks.len() >= 10, "the page has lost recipes");
    for recipe in blocks.chunks(2) {
        let script = recipe[0].strip_prefix("sh\n").expect("a recipe starts with its commands");
        let shown = recipe[1].strip_prefix("text\n").expect("the commands are followed by their output");
        let output = process::Command::new("/bin/sh")
            .args(["-ec", script])
            .env_clear()
            .env("PATH", format!("{}:/usr/bin:/bin", dir.path("bin").display()))
            .current_dir(dir.path(""))
            .output()
            .unwrap();
        assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));

        let printed = String::from_utf8(output.stdout).unwrap();
        let in_order = |text: &str| {
            let lines = text.lines().map(String::from);
            if script.contains("ORDER BY") { lines.collect() } else { sorted(lines) }
        };
        assert_eq!(in_order(&printed), in_order(shown), "{script}");
    }
}

#[test]
fn the_sample_database_is_what_its_sql_builds() {
    let built = Database::new(Sqlite, &fs::read_to_string(in_project("examples/shop.sql")).unwrap());
    let kept = Login { database: in_project("examples/shop.db").to_str().unwrap().into(), ..built.clone() };
    for query in
        ["SELECT sql FROM sqlite_master", "SELECT * FROM customers", "SELECT * FROM orders", "SELECT * FROM regions"]
    {
        assert_eq!(kept.rows(query), built.rows(query), "rebuild it as examples/shop.sql says");
    }
}
