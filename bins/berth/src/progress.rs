//! A progress bar on standard error.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

/// Quicker work shows no bar, which would only flicker.
const PATIENCE: Duration = Duration::from_millis(300);

/// It shows only on a terminal, once the work proves long.
#[derive(Debug)]
pub(crate) struct Progress {
    activity: &'static str,
    started: Instant,
    bar: Option<ProgressBar>,
}

impl Progress {
    pub(crate) fn new(activity: &'static str) -> Self {
        Self { activity, started: Instant::now(), bar: None }
    }

    pub(crate) fn show(&mut self, done: usize, all: usize) {
        if self.bar.is_none() && self.started.elapsed() >= PATIENCE {
            let style = ProgressStyle::with_template("{msg} {bar:40} {human_pos}/{human_len}")
                .unwrap_or_else(|_| ProgressStyle::default_bar());
            self.bar = Some(ProgressBar::no_length().with_style(style).with_message(self.activity));
        }
        if let Some(bar) = &self.bar {
            bar.set_length(all as u64);
            bar.set_position(done as u64);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}
