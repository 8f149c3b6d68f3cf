//! Trying again after a failure that may pass.

use std::time::Duration;

use crate::error::RetryScope;
use crate::{Error, Progress, Result};

const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// The tries of one piece of work.
pub struct Retry {
    allowed: u32,
    made: u32,
    /// The least that an error must allow.
    needs: RetryScope,
    progress: Progress,
}

impl Retry {
    /// For a split or a transaction.
    pub fn of_part(allowed: u32, progress: &Progress) -> Self {
        Self { allowed, made: 0, needs: RetryScope::Anything, progress: progress.clone() }
    }

    pub fn of_run(allowed: u32, progress: &Progress) -> Self {
        Self { needs: RetryScope::WholeRun, ..Self::of_part(allowed, progress) }
    }

    pub fn has_retried(&self) -> bool {
        self.made > 0
    }

    /// Returns once it is time for `what` to be tried again, or else with the error.
    pub async fn after(&mut self, error: Error, what: &str) -> Result<()> {
        if error.retry == RetryScope::AtOnce {
            return Ok(());
        }
        let error = if self.has_retried() { error.after_contact() } else { error };
        if error.retry < self.needs {
            return Err(error);
        }
        if self.made == self.allowed {
            // So that the whole run does not start a second round of the same tries.
            let error = error.at_most(RetryScope::Nothing);
            let spent = format!("{what} was tried {} times (see [[retries]])", u64::from(self.made) + 1);
            return Err(if self.has_retried() { error.followed_by(spent) } else { error });
        }
        // At random, so that the connections that one fault has broken do not return together.
        let pause = Duration::from_secs(3_u64.saturating_pow(self.made))
            .min(LONGEST_PAUSE)
            .mul_f64(0.75 + fastrand::f64() / 2.0);
        self.made += 1;
        self.progress.add_retries(1);
        let cause = error.to_string();
        log::warn!(
            "{}; {what} starts again in {:.1} s (retry {} of {})",
            cause.lines().next().unwrap_or_default(),
            pause.as_secs_f64(),
            self.made,
            self.allowed
        );
        self.progress.pause(pause).await
    }
}
