//! The seeded fault suite. Each trial runs a job, brings about a fault, examines the target, and runs the job again.
//!
//! `SQARROW_FAULTS` is the number of faults, and `SQARROW_FAULT_SEED` decides their jobs, sources, formats and moments.
//! `SQARROW_FAULT_ONLY` repeats one trial of those, by its number. A fault counts only if it strikes a live run.

use std::collections::BTreeMap;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::cluster::DATA_NODES;
use super::harness::*;
use super::trial::{Found, Job, Store, Trial};
use crate::sink::warehouse::harness::Hive;
use crate::support::tripwire::{Counts, any_packet, any_request};

const QUICK_SET: u64 = 42;
/// Trials that run at once. The fragile HDFS has a lane of its own, and so have the suite's own servers.
const LANES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    KillAtAStep,
    KillAtRandom,
    KillAmidRenames,
    CutDatabase,
    StallDatabase,
    CutHadoop,
    FullDisk,
    DeadDataNode,
    Failover,
    Race,
    KillBackend,
    CrashDatabase,
}

use Fault::*;

/// The faults that are not at a step come in this order, over and over.
#[rustfmt::skip]
const ROUND: [Fault; 26] = [
    KillAtRandom, CutDatabase, StallDatabase, CutHadoop, FullDisk, DeadDataNode, Failover, Race, KillAmidRenames,
    KillAtRandom, CutDatabase, KillAtRandom, CutHadoop, FullDisk, Race, KillAtRandom, CutDatabase, StallDatabase,
    KillAtRandom, KillAmidRenames, KillBackend, CrashDatabase, KillBackend, CrashDatabase, KillBackend, CrashDatabase,
];

impl Fault {
    fn can_strike(self, job: Job) -> bool {
        match self {
            KillAmidRenames => matches!(job, Job::Append | Job::Increment | Job::Replace | Job::Merge),
            FullDisk => !job.is_export(),
            // A default export needs the suite's own servers, which are in another lane.
            DeadDataNode | Failover => !job.is_hive() && job != Job::DefaultExport,
            KillBackend | CrashDatabase => matches!(job, Job::DefaultExport | Job::ReplacingExport | Job::StagedExport),
            _ => true,
        }
    }

    fn needs_the_cluster(self) -> bool {
        matches!(self, DeadDataNode | Failover)
    }
}

/// A request to the NameNode or the Metastore that changes something, other than a staged data file.
fn publishing_step(packet: &[u8], is_request: bool) -> bool {
    let has_any = |words: &[&str]| words.iter().any(|word| has(packet, word));
    let writes_a_marker = has_any(&["create", "addBlock"]) && has_any(&["manifest", "_SUCCESS", "/intent"]);
    is_request && (writes_a_marker || has_any(&["rename2", "delete", "create_table", "add_partition", "alter_"]))
}

/// What a run of a job without a fault takes.
#[derive(Clone, Copy)]
struct Extent {
    steps: usize,
    time: Duration,
}

#[derive(Clone, Copy, Debug)]
struct Case {
    number: usize,
    fault: Fault,
    job: Job,
    /// From 0, for a fault at a step.
    step: usize,
    seed: u64,
}

impl Case {
    /// The shared servers must be neither crashed nor left with prepared transactions.
    fn needs_its_own_server(self) -> bool {
        matches!(self.fault, KillBackend | CrashDatabase) || self.job == Job::DefaultExport
    }
}

struct Suite {
    databases: Vec<Database>,
    /// Each with a database.
    own_servers: [(OwnServer, Login); 2],
    hive: Hive,
    extents: BTreeMap<Job, Extent>,
}

impl Suite {
    fn new() -> Self {
        let databases = Vec::from(SERVERS.map(|engine| Database::new(engine, "")));
        let own_servers = [Postgres, MariaDb].map(|engine| {
            let server = OwnServer::new(engine);
            let db = server.database("");
            (server, db)
        });
        let mut suite = Self { databases, own_servers, hive: Hive::new(), extents: BTreeMap::new() };
        let extents = Mutex::default();
        in_lanes(LANES, Job::ALL.into(), |job| {
            let extent = suite.measure(job);
            BTreeMap::insert(&mut extents.lock().unwrap(), job, extent);
        });
        suite.extents = extents.into_inner().unwrap();
        suite
    }

    fn measure(&self, job: Job) -> Extent {
        let trial = Trial::new(job, &self.databases[0], Store::Hdfs, Parquet, &self.hive);
        let (wire, counts) = steps_of(job, &trial);
        wire.arm(counts, usize::MAX, Stall);
        let start = Instant::now();
        trial.command().run().assert_succeeded();
        // A COMMIT is two steps: before the server has it, and after.
        Extent { time: start.elapsed(), steps: wire.counted() * if job.is_export() { 2 } else { 1 } }
    }

    /// Up to two in five are at steps, which come in a random order. So enough faults strike at every step.
    fn cases(&self, count: usize, random: &mut Rng) -> Vec<Case> {
        let steps = self.extents.iter().flat_map(|(&job, extent)| (0..extent.steps).map(move |step| (job, step)));
        let mut steps = Vec::from_iter(steps);
        random.shuffle(&mut steps);
        steps.truncate(count * 2 / 5);
        let mut chosen = Vec::from_iter(steps.into_iter().map(|(job, step)| (KillAtAStep, job, step)));
        let mut decks = BTreeMap::<Fault, Vec<Job>>::new();
        for fault in ROUND.into_iter().cycle().take(count - chosen.len()) {
            // Each fault meets every job once before it meets one twice.
            let deck = decks.entry(fault).or_default();
            if deck.is_empty() {
                deck.extend(Job::ALL.into_iter().filter(|&job| fault.can_strike(job)));
                random.shuffle(deck);
            }
            chosen.push((fault, deck.pop().unwrap(), 0));
        }
        random.shuffle(&mut chosen);
        let case = |(number, (fault, job, step))| Case { number, fault, job, step, seed: random.u64(..) };
        (1..).zip(chosen).map(case).collect()
    }

    /// Returns what the fault left.
    fn run(&self, mut case: Case) -> Found {
        let (Case { fault, job, .. }, mut random) = (case, Rng::with_seed(case.seed));
        // SQLite has no connection to watch.
        let needs_a_server = matches!(fault, CutDatabase | StallDatabase) || (fault == KillAtAStep && job.is_export());
        let engine = random.usize(..if needs_a_server { SERVERS.len() } else { ENGINES.len() });
        let file = (engine == SERVERS.len()).then(|| Database::new(Sqlite, ""));
        let db: &Login = match case.needs_its_own_server() {
            true => &self.own_servers[random.usize(..self.own_servers.len())].1,
            false => file.as_ref().unwrap_or_else(|| &self.databases[engine]),
        };
        let store = match fault {
            DeadDataNode | Failover => Store::FragileHdfs,
            KillAmidRenames => Store::Disk,
            _ if job.is_hive() || fault == CutHadoop || (fault == KillAtAStep && !job.is_export()) => Store::Hdfs,
            _ if random.u8(..3) == 0 => Store::Hdfs,
            FullDisk => Store::SmallDisk,
            _ => Store::Disk,
        };
        let format = FORMATS[random.usize(..FORMATS.len())];
        // The moment is drawn from 0 to `reach`, which shrinks each time that the run ends first.
        let mut reach = 1.0;
        for _ in 0..20 {
            println!("{case:?} on {:?}, {store:?}, {format:?}", db.engine);
            let mut trial = Trial::new(job, db, store, format, &self.hive);
            let moment = random.f64() * reach;
            if let Some(found) = self.strike(case, &mut trial, moment, &mut random) {
                return found;
            }
            // Two writers may need one COMMIT fewer than they did when they were measured.
            (reach, case.step) = (moment, case.step.saturating_sub(1));
        }
        panic!("the run ends before the fault, every time");
    }

    /// `moment` is a fraction of the run, or of somewhat more. Returns `None` if the run ended first.
    fn strike(&self, case: Case, trial: &mut Trial, moment: f64, random: &mut Rng) -> Option<Found> {
        let (job, time) = (case.job, self.extents[&case.job].time);
        let nth_of = |most: usize| 1 + (moment * most as f64) as usize;
        let hadoop_requests = if job.is_export() { 20 } else { 70 };
        let survivor = match case.fault {
            KillAtAStep => {
                let (wire, counts) = steps_of(job, trial);
                match job.is_export() {
                    true => wire.arm(counts, 1 + case.step / 2, [Stall, StallAnswer][case.step % 2]),
                    false => wire.arm(counts, 1 + case.step, Stall),
                }
                let mut running = trial.command().start();
                wire.catches(&mut running).then_some(())?;
                running.kill();
                None
            }
            KillAtRandom => {
                let running = trial.command().start();
                sleep(time.mul_f64(moment));
                kill(running)?;
                None
            }
            KillAmidRenames => {
                let (mut running, intent) = (trial.command().start(), trial.files().path("out/.sqarrow-intent"));
                while !intent.exists() && !running.has_ended() {
                    sleep(Duration::from_micros(50));
                }
                sleep(Duration::from_millis(2).mul_f64(moment));
                kill(running)?;
                None
            }
            CutDatabase | StallDatabase => {
                let is_cut = case.fault == CutDatabase;
                let patient = trial.login.clone();
                if !is_cut {
                    trial.login.parameters += &format!("&{}", impatient(&patient).parameters);
                }
                trial.to_database.arm(any_packet, nth_of(150), if is_cut { Cut } else { Stall });
                let run = trial.command().run();
                trial.login = patient;
                Some((trial.to_database.trips() > 0).then_some(run)?)
            }
            CutHadoop => {
                trial.to_hadoop.arm(any_request, nth_of(hadoop_requests), if random.bool() { Cut } else { LoseAnswer });
                let run = trial.command().run();
                Some((trial.to_hadoop.trips() > 0).then_some(run)?)
            }
            FullDisk => {
                trial.leave_room(Some(nth_of(12) as u64 - 1));
                let run = trial.command().run();
                trial.leave_room(None);
                Some(Some(run).filter(|run| run.status != Some(0))?)
            }
            DeadDataNode | Failover => {
                trial.to_hadoop.arm(any_request, nth_of(hadoop_requests), Hold);
                let mut running = trial.command().start();
                trial.to_hadoop.catches(&mut running).then_some(())?;
                match case.fault {
                    DeadDataNode => trial.cluster().stop_data_node(random.usize(..DATA_NODES)),
                    _ if random.bool() => trial.cluster().fail_over(),
                    _ => trial.cluster().stop_name_node(),
                }
                trial.to_hadoop.release();
                Some(running.wait())
            }
            KillBackend | CrashDatabase => {
                // From the first rows on, since a server that has never answered is not tried again.
                trial.to_database.arm(rows_or_commits, nth_of(8), Hold);
                let mut running = trial.command().start();
                trial.to_database.catches(&mut running).then_some(())?;
                match case.fault {
                    KillBackend => trial.kill_a_backend(random),
                    _ => self.own_servers.iter().find(|(_, db)| db.engine == trial.login.engine).unwrap().0.crash(),
                }
                trial.to_database.release();
                Some(running.wait())
            }
            Race => return race(trial, time.mul_f64(moment / 4.0)),
        };
        trial.to_database.release();
        trial.to_hadoop.release();
        let found = trial.examine();
        if matches!(case.fault, KillBackend | CrashDatabase) {
            assert_ne!(found, Found::Between, "a run that lived left a part of its rows");
        }
        match survivor {
            Some(run) if run.status == Some(0) => assert_eq!(found, Found::New, "it said that it succeeded"),
            Some(run) if case.fault == FullDisk => {
                assert_ends(&run, 1, &[if run.stderr.contains("quota") { "quota" } else { "space" }]);
                assert_eq!(found, Found::Old, "it said that it failed");
            }
            Some(run) => {
                assert_ends(&run, TRANSIENT, &[]);
                // HDFS may fail a publication, which is not retried. A database has only these two ways to end a run.
                if matches!(case.fault, CutDatabase | StallDatabase) && !run.stderr.contains("in doubt") {
                    run.assert_failed(&["cannot connect"]);
                    assert_eq!(found, Found::Old, "it said that it failed");
                }
            }
            None => {}
        }
        trial.rerun(found);
        Some(found)
    }
}

/// A request that carries rows of the trial's table, or commits.
fn rows_or_commits(packet: &[u8], is_request: bool) -> bool {
    commits(packet, is_request) || (is_request && packet.windows(3).filter(|word| word == b"new").count() > 5)
}

fn steps_of<'a>(job: Job, trial: &'a Trial) -> (&'a Tripwire, Counts) {
    if job.is_export() { (&trial.to_database, commits) } else { (&trial.to_hadoop, publishing_step) }
}

/// `None` if it had ended.
fn kill(mut running: Running) -> Option<()> {
    (!running.has_ended()).then(|| running.kill())
}

/// One must win. The other may come after it, or be told why it cannot.
fn race(trial: &Trial, head_start: Duration) -> Option<Found> {
    let mut first = trial.command().start();
    sleep(head_start);
    let second = (!first.has_ended()).then(|| trial.command().start())?;
    let (winners, losers): (Vec<_>, _) =
        [first.wait(), second.wait()].into_iter().partition(|run| run.status == Some(0));
    assert!(!winners.is_empty(), "both runs failed");
    for loser in losers {
        match loser.stderr.contains("already exists") {
            true => assert_ends(&loser, USAGE, &[]),
            false => assert_ends(&loser, TRANSIENT, &["another run"]),
        }
    }
    trial.assert_committed(winners.len());
    Some(Found::New)
}

fn in_lanes<T: Send>(lanes: usize, items: Vec<T>, work: impl Fn(T) + Sync) {
    let items = Mutex::new(items.into_iter());
    side_by_side(0..lanes, |_| std::iter::from_fn(|| items.lock().unwrap().next()).for_each(&work));
}

fn number_in(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{variable} is not a number")))
}

#[test]
fn after_each_fault_the_target_is_old_or_new_and_a_rerun_ends_with_each_row_once() {
    let (count, seed) =
        (number_in("SQARROW_FAULTS").unwrap_or(QUICK_SET), number_in("SQARROW_FAULT_SEED").unwrap_or(1));
    let (start, suite) = (Instant::now(), Suite::new());
    let mut cases = suite.cases(count as usize, &mut Rng::with_seed(seed));
    cases.retain(|case| number_in("SQARROW_FAULT_ONLY").is_none_or(|only| only == case.number as u64));

    let outcomes = Mutex::new(Vec::new());
    let (on_cluster, others): (Vec<_>, _) = cases.into_iter().partition(|case| case.fault.needs_the_cluster());
    let (on_own_servers, others): (Vec<_>, _) = others.into_iter().partition(|case| case.needs_its_own_server());
    side_by_side([(1, on_cluster), (1, on_own_servers), (LANES, others)], |(lanes, cases)| {
        in_lanes(lanes, cases, |case| {
            let found = catch_unwind(AssertUnwindSafe(|| suite.run(case))).ok();
            outcomes.lock().unwrap().push((case, found));
        });
    });
    let outcomes = outcomes.into_inner().unwrap();

    let mut kinds = BTreeMap::<Fault, Vec<Option<Found>>>::new();
    outcomes.iter().for_each(|(case, found)| kinds.entry(case.fault).or_default().push(*found));
    let steps: usize = suite.extents.values().map(|extent| extent.steps).sum();
    let mut table = format!(
        "\n{} faults with seed {seed} in {:.0?}; the jobs have {steps} steps\n",
        outcomes.len(),
        start.elapsed()
    );
    table += "fault            count    old    new  between  FAILED\n";
    for (fault, all) in kinds {
        let [old, new, between, failed] = [Some(Found::Old), Some(Found::New), Some(Found::Between), None]
            .map(|state| all.iter().filter(|found| **found == state).count());
        table += &format!("{:16}{:6}{old:7}{new:7}{between:9}{failed:8}\n", format!("{fault:?}"), all.len());
    }
    // Past the test runner, which would show it only after a failure.
    std::io::stderr().write_all(table.as_bytes()).unwrap();
    let failed =
        Vec::from_iter(outcomes.iter().filter(|(_, found)| found.is_none()).map(|(case, _)| format!("{case:?}")));
    assert!(
        failed.is_empty(),
        "with SQARROW_FAULTS={count} SQARROW_FAULT_SEED={seed}, these failed:\n{}",
        failed.join("\n")
    );
}
