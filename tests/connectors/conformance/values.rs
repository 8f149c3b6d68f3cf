//! Every value arrives exactly, or the run fails and says where.

use super::products::{Column, Long, literal};
use super::site::{Created, Site, joined};
use crate::support::*;

/// Columns side by side in one table. They are filled up with NULL, which is all that the last row has.
pub struct Sample<'a>(pub &'a [Column]);

impl Sample<'_> {
    fn rows(&self) -> usize {
        self.0.iter().map(|column| column.values.len()).max().unwrap() + 1
    }

    pub fn empty<'s>(&self, site: &'s Site) -> Created<'s> {
        let columns = self.0.iter().enumerate().map(|(index, column)| format!("c{index} {}", column.sql_type));
        site.create(&format!("id {{key}}, {}", joined(columns, ", ")))
    }

    pub fn filled<'s>(&self, site: &'s Site) -> Created<'s> {
        let table = self.empty(site);
        table.insert((0..self.rows()).map(|row| {
            let literals = self.0.iter().map(|column| column.values.get(row).map_or("NULL", |value| &value.0).into());
            format!("{row}, {}", joined(literals, ", "))
        }));
        table
    }

    /// Lists every difference, since one run on a new server should tell all that it can.
    #[track_caller]
    pub fn assert_arrived(&self, parquet: &Table) {
        let rows = in_order(parquet);
        assert_eq!(rows.len(), self.rows());
        let mut differences = Vec::new();
        for (column, index) in self.0.iter().zip(1..) {
            let sql_type = &column.sql_type;
            if parquet.types[index] != column.stored {
                differences.push(format!("{sql_type} became {}, not {}", parquet.types[index], column.stored));
            }
            for (number, row) in rows.iter().enumerate() {
                let expected = column.values.get(number).map_or(NULL, |value| &value.1);
                if row[index] != expected {
                    differences.push(format!("{sql_type}: {expected:?} arrived as {:?}", row[index]));
                }
            }
        }
        assert!(differences.is_empty(), "\n{}", differences.join("\n"));
    }

    #[track_caller]
    fn check(&self, site: &Site) {
        self.assert_arrived(&self.filled(site).read());
    }
}

fn in_order(table: &Table) -> Vec<&Vec<String>> {
    let mut rows = Vec::from_iter(&table.rows);
    rows.sort_by_key(|row| row[0].parse::<usize>().unwrap());
    rows
}

pub fn numbers_arrive_exactly(site: &Site) {
    Sample(&site.product.numbers).check(site);
}

pub fn times_arrive_exactly_in_any_zone(site: &Site) {
    let sample = Sample(&site.product.times);
    let table = sample.filled(site);
    for zone in ["UTC", "Europe/Berlin", "America/Sao_Paulo"] {
        println!("in {zone}");
        sample.assert_arrived(&table.import("-m 1").env("TZ", zone).succeeds().table());
    }
}

pub fn text_and_binary_arrive_exactly(site: &Site) {
    let sample = Sample(&site.product.texts);
    let table = sample.filled(site);
    sample.assert_arrived(&table.read());
    // A query has no catalog to describe its columns.
    sample.assert_arrived(&site.query(&format!("SELECT * FROM {table}"), "").succeeds().table());
}

pub fn other_types_arrive_as_their_text(site: &Site) {
    Sample(&site.product.others).check(site);
}

/// Values that grow fourfold from 1,000 bytes to a megabyte, so that some outgrow any buffer.
pub struct Growing<'a>(pub &'a Long);

impl Growing<'_> {
    const STEPS: u32 = 5;

    /// Its period is odd, so that pieces end within characters, and one that is lost or repeated shows.
    fn seed(&self) -> String {
        if self.0.is_binary { "00ff5c2780".repeat(200) } else { "0123456789abcdefé€🥄".repeat(40) }
    }

    pub fn empty<'s>(&self, site: &'s Site) -> Created<'s> {
        site.create(&format!("id {{key}}, v {}", self.0.sql_type))
    }

    pub fn filled<'s>(&self, site: &'s Site) -> Created<'s> {
        let table = self.empty(site);
        table.insert([format!("0, {}", literal(self.0.form, &self.seed()))]);
        for id in 0..Self::STEPS {
            site.execute(&format!(
                "INSERT INTO {table} SELECT id + 1, {} FROM {table} WHERE id = {id}",
                self.0.fourfold
            ));
        }
        table
    }

    #[track_caller]
    pub fn assert_arrived(&self, parquet: &Table) {
        let rows = in_order(parquet);
        assert_eq!(rows.len(), Self::STEPS as usize + 1);
        let prefix = if self.0.is_binary { "0x" } else { "" };
        for (row, step) in rows.iter().zip(0..) {
            let expected = prefix.to_owned() + &self.seed().repeat(4_usize.pow(step));
            assert_eq!(row[1].len(), expected.len(), "the length of a {}", self.0.sql_type);
            assert!(row[1] == expected, "the {} of row {step} has changed", self.0.sql_type);
        }
    }
}

pub fn long_values_arrive_whole(site: &Site) {
    for growing in site.product.long.iter().map(Growing) {
        growing.assert_arrived(&growing.filled(site).read());
    }
}

pub fn a_value_that_cannot_be_held_fails_the_run(site: &Site) {
    // Without a key, a row has only its number.
    let place = ["`odd`", if site.product.has_keys { "id = 4711" } else { "row " }];
    let table = site.create("id {key}, odd {bigint}");
    table.insert(["1, 7", "4711, 3000000000"]);
    table.import("-m 1 --map-column-java odd=Integer").fails(&place).assert_failed(&["3000000000"]);

    for case in &site.product.unholdable {
        let table = site.create(&format!("id {{key}}, odd {}", case.sql_type));
        site.execute(&format!("{} INTO {table} VALUES (4711, {})", case.insert, case.literal));
        let run = table.import("-m 1").fails(&place);
        run.assert_failed(&[case.text]);
        assert_eq!(run.status, Some(65));

        let kept = table.import("-m 1 --map-column-java odd=String").succeeds().table();
        assert_mentions(&kept.rows[0][1], &[case.text]);
        let run = table.import("-m 1 --on-unrepresentable null").succeeds();
        assert_eq!(run.table().lines(), ["4711|<NULL>"]);
        assert_mentions(&run.warning_text(), &["`odd`"]);
    }
}
