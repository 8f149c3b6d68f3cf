//! `job`.

use sqarrow_engine::{Database, Error, JobStore, Progress, Result, SavedJob, Secret, SharedJob, without_password};

use super::job_text;
use crate::args::Args;
use crate::console::print;
use crate::defaults::{self, Defaults};
use crate::flags::properties;
use crate::options_file::read_text;
use crate::tool::{MOVING_JOBS, Tool};
use crate::{repeats, settings};

const ACTIONS: [&str; 6] = ["create", "exec", "list", "show", "delete", "import"];

pub async fn run(args: &Args, defaults: &Defaults, progress: &Progress) -> Result<()> {
    let action = args.one_of(&ACTIONS)?.ok_or_else(|| {
        Error::new("`job` needs an action", "give --create, --exec, --list, --show, --delete or --import")
    })?;
    if !args.positional.is_empty() && !["create", "exec"].contains(&action) {
        return Err(Error::new(format!("--{action} takes nothing after `--`"), "remove it"));
    }
    let (name, mut store) = (args.required(action)?, JobStore::open(&store(args, defaults)?).await?);
    match action {
        "create" => {
            let (tool, words) = args.positional.split_first().ok_or_else(|| {
                Error::new("--create needs a command to save", "write it after `--`, as in `-- import --connect ...`")
            })?;
            let mut saved = Args::parse(Tool::named(tool)?, words, false)?;
            repeats::resolve(&mut saved, defaults)?;
            saved.properties.splice(..0, args.properties.clone());
            store.create(name, &to_save(saved, defaults)?).await
        }
        "import" => {
            let text = read_text("--import", if name == "-" { "/dev/stdin" } else { name })?;
            let shown = job_text::parse(&text)?;
            let mut job = to_save(shown.args, if shown.as_sqoop { &defaults::SQOOP } else { &defaults::SQARROW })?;
            job.needs_password |= shown.needs_password;
            store.create(&shown.name, &job).await?;
            log::info!("Created the job `{}`.", shown.name);
            Ok(())
        }
        "list" => print(
            &store
                .names()
                .await?
                .iter()
                .fold("Available jobs:\n".to_owned(), |text, name| text + &format!("  {name}\n")),
        ),
        "show" => {
            let job = store.get(name).await?;
            print(&job_text::show(name, &job, &arguments(&job)?))
        }
        "delete" => store.delete(name).await,
        _ => execute(args, store, name, progress).await,
    }
}

fn store(args: &Args, defaults: &Defaults) -> Result<Database> {
    let url = match args.get("meta-connect").or(args.property(properties::JOB_STORE)) {
        Some(url) if url.to_lowercase().contains("hsqldb:") => {
            return Err(Error::new("an HSQLDB store needs Java", MOVING_JOBS));
        }
        Some(url) => url.to_owned(),
        None => {
            let home = std::env::home_dir().ok_or_else(|| {
                Error::new("there is no home directory for the job store", "name one with --meta-connect")
            })?;
            format!("sqlite:{}/.sqarrow/jobs.db", home.display())
        }
    };
    let mut database = Database::new(url);
    database.lenient_parameters = defaults.lenient_parameters;
    database.user = args.string("meta-username");
    database.password = args.get("meta-password").map(Secret::new);
    database.fallback_password = std::env::var("SQARROW_META_PASSWORD").ok().map(Secret::new);
    Ok(database)
}

/// Checks what can be checked without a connection, and leaves out every secret.
fn to_save(mut args: Args, defaults: &Defaults) -> Result<SavedJob> {
    match args.tool {
        Tool::Job => return Err(Error::new("a job cannot be a `job`", "save the command that it would run")),
        Tool::Import | Tool::ImportMainframe => {
            let job = settings::import(&args, defaults, Database::new(args.required("connect")?))?;
            settings::source(&args, defaults, &job)?;
        }
        Tool::Copy if args.positional.iter().any(|side| without_password(side) != *side) => {
            let remedy = "leave it out, and use --password-file and --to-password-file";
            return Err(Error::new("a job keeps no password, and a URL of this one has one", remedy));
        }
        Tool::Copy => drop(settings::Sides::of(&args)?),
        _ => {}
    }
    let mut job = SavedJob::default();
    job.needs_password = args.has("password");
    args.remove("password");
    if args.has("hs2-password") || args.get("hs2-url").is_some_and(|url| url.to_lowercase().contains("password=")) {
        return Err(Error::new(
            "a job keeps no password, and this one has HiveServer2's",
            "leave it out, and give --hs2-password after `--` when the job runs",
        ));
    }
    if let Some(url) = args.get("connect").map(without_password).filter(|url| Some(url.as_str()) != args.get("connect"))
    {
        args.override_with(Args::parse(args.tool, &[format!("--connect={url}")], false)?);
        job.needs_password = true;
    }
    if job.needs_password {
        log::warn!(
            "the password is not saved: use --password-file, or have SQARROW_PASSWORD set when the job runs; \
             a key store's goes in a --connection-param-file"
        );
    }
    args.properties.retain(|(name, value)| {
        let is_secret = ["password", "secret", "token"].iter().any(|word| name.to_lowercase().contains(word))
            && !["true", "false"].contains(&value.as_str());
        if is_secret {
            log::warn!("the property {name} is not saved, since it may be a secret: give it when the job runs");
        }
        !is_secret && name != properties::JOB_STORE
    });
    (job.tool, job.arguments, job.as_sqoop) = (args.tool.name().to_owned(), args.words(), defaults.is_sqoop);
    Ok(job)
}

fn arguments(job: &SavedJob) -> Result<Args> {
    Args::parse(Tool::named(&job.tool)?, &job.arguments, false)
}

async fn execute(outer: &Args, store: JobStore, name: &str, progress: &Progress) -> Result<()> {
    let (job, mut running) = store.start(name).await?;
    let mut args = arguments(&job)?;
    let words = outer.positional.strip_prefix(std::slice::from_ref(&job.tool)).unwrap_or(&outer.positional);
    let generic =
        outer.given().filter(|(flag, _)| flag.is_generic()).map(|(flag, value)| format!("{}={value}", flag.spelling()));
    let mut overrides = Args::parse(args.tool, &generic.chain(words.iter().cloned()).collect::<Vec<_>>(), false)?;
    let defaults = if job.as_sqoop { &defaults::SQOOP } else { &defaults::SQARROW };
    repeats::resolve(&mut overrides, defaults)?;
    overrides.properties.splice(..0, outer.properties.clone());
    running.is_overridden = overrides.has("last-value");
    // The job's own last value says only where its first run began.
    if overrides.has("full-refresh") {
        args.remove("last-value");
    }
    let url_has_password = overrides.get("connect").is_some_and(|url| without_password(url) != url);
    args.override_with(overrides);
    repeats::resolve(&mut args, defaults)?;
    let has_password =
        url_has_password || args.one_of(&["password", "password-file", "password-alias", "P"])?.is_some();
    if job.needs_password && !has_password && std::env::var_os("SQARROW_PASSWORD").is_none() {
        log::info!("The job keeps no password, and SQARROW_PASSWORD is not set, so it is asked for.");
        args.override_with(Args::parse(args.tool, &["-P".to_owned()], false)?);
    }
    if args.has("verbose") {
        log::set_max_level(log::LevelFilter::Debug);
    }
    super::run(&args, defaults, progress, Some(SharedJob::new(running.into()))).await
}
