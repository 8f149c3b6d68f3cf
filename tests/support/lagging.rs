//! A PostgreSQL standby that replays only when it is told to.

use super::{Database, Login, Postgres, Session, unique_name, wait_until};

pub struct Lagging {
    pub primary: Database,
    pub standby: Login,
    /// Replay pauses for the whole server, so tests take turns.
    _turn: Session,
}

impl Lagging {
    pub fn new(setup: &str) -> Self {
        let server = Login::from_setting(Postgres, "TEST_POSTGRES_LAGGING_URL", "postgres");
        let mut turn = server.session();
        turn.execute("SELECT pg_advisory_lock(1)");
        let primary = Database::on_server(server, unique_name(), "", setup);
        let standby = Login::from_setting(Postgres, "TEST_POSTGRES_LAGGING_STANDBY_URL", &primary.database);
        let pair = Self { primary, standby, _turn: turn };
        pair.catch_up();
        pair
    }

    /// Replays all that the primary has written, and pauses again.
    pub fn catch_up(&self) {
        let server = self.standby_server();
        server.execute("SELECT pg_wal_replay_resume()");
        self.primary.wait_for_replay(&server);
        server.execute("SELECT pg_wal_replay_pause()");
        wait_until("replay pauses", || server.value("SELECT pg_get_wal_replay_pause_state()") == "paused");
    }

    fn standby_server(&self) -> Login {
        Login { database: "postgres".into(), ..self.standby.clone() }
    }
}
