//! Runs whose HDFS loses a server.

use super::cluster::{Cluster, DATA_NODES};
use super::harness::*;

const LONG: usize = 12_000;

/// Starts an import of one file, and holds it once a block is open, with more rows to come.
fn amid_a_block(cluster: &Cluster, name_nodes: &Tripwire, db: &Login, source: &Tripwire) -> Running {
    name_nodes.arm(|packet, is_request| is_request && has(packet, "addBlock"), usize::MAX, Hold);
    source.arm(|_, is_request| !is_request, 130, Hold);
    let import =
        source.before(db).import("--table t -m 1 --memory-limit 16M").with("--target-dir", &cluster.url("out"));
    let mut running = cluster.reached_by(import.format(Text)).start();
    source.must_catch(&mut running);
    // The first block is the lock's.
    wait_until("a block is open", || name_nodes.counted() >= 2);
    running
}

fn assert_import_overcomes(fault: impl FnOnce(&Cluster, &Tripwire, &Running)) -> Run {
    let (db, name_nodes, source) = (numbered(Postgres, LONG), Tripwire::new(), Tripwire::new());
    let cluster = Cluster::behind(&name_nodes);
    let running = amid_a_block(&cluster, &name_nodes, &db, &source);
    fault(&cluster, &source, &running);
    source.release();
    let run = running.wait();
    assert_retried(&run, 0..=3);
    let files = cluster.mirror();
    assert_each_once(&files.table("out", Text), LONG);
    files.assert_tidy();
    run
}

#[test]
fn an_import_overcomes_the_death_of_data_nodes_that_it_writes_to() {
    // With three replicas on four DataNodes, one of any two has the open block.
    assert_import_overcomes(|cluster, _, _| (0..2).for_each(|_| cluster.stop_data_node(0)));
}

#[test]
fn a_split_that_loses_all_its_data_nodes_starts_again_when_they_are_back() {
    let run = assert_import_overcomes(|cluster, source, running| {
        (0..DATA_NODES).for_each(|_| cluster.stop_data_node(0));
        source.release();
        wait_until("the write fails", || {
            ["warning", "error"].iter().any(|word| running.output("stderr").contains(word))
        });
        cluster.mend();
    });
    assert_retried(&run, 1..=3);
}

#[test]
fn an_import_overcomes_a_failover() {
    assert_import_overcomes(|cluster, _, _| cluster.fail_over());
}

#[test]
fn an_import_overcomes_the_death_of_the_active_name_node() {
    assert_import_overcomes(|cluster, _, _| cluster.stop_name_node());
}

#[test]
fn an_export_reads_on_from_other_data_nodes_and_the_other_name_node() {
    let (db, name_nodes) = (marked(Postgres), Tripwire::new());
    db.execute("CREATE TABLE copy (id int, v text)");
    let cluster = Cluster::behind(&name_nodes);
    cluster.reached_by(db.import(TEN_SPLITS).with("--target-dir", &cluster.url("out")).format(Parquet)).succeeds();
    name_nodes.arm_from(|packet, is_request| is_request && has(packet, "part-m-00005"), 1, Hold);
    let export = db.command("export {connect} --table copy").with("--export-dir", &cluster.url("out"));
    let mut export = cluster.reached_by(export).begin();
    name_nodes.must_catch(&mut export.running);
    (0..2).for_each(|_| cluster.stop_data_node(0));
    cluster.fail_over();
    name_nodes.release();
    assert_retried(&export.wait(), 0..=3);
    assert_eq!(db.value("SELECT count(*), count(DISTINCT id) FROM copy"), "1000|1000");
}
