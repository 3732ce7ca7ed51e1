//! The progress bar.

use std::sync::Arc;
use std::time::Duration;

use crate::{Config, Context, Progress, Result};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::cli::{messages, signals};

/// Does `work` in a context made from `config`, with a bar that is gone when it returns. A signal stops it.
pub fn with_bar<T>(config: Config, work: impl FnOnce(&Context) -> Result<T>) -> Result<T> {
    let bar = Arc::new(Bar::new());
    let outcome = Context::new(config).and_then(|context| {
        signals::cancel_on_signal(context.cancellation())?;
        work(&context.with_progress(bar.clone()))
    });
    bar.0.finish_and_clear();
    outcome
}

/// Draws on standard error if that is a terminal.
struct Bar(ProgressBar);

impl Bar {
    fn new() -> Self {
        let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
        if messages::is_json() {
            bar.set_draw_target(ProgressDrawTarget::hidden());
        }
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        Self(bar)
    }
}

impl Progress for Bar {
    fn start(&self, stage: &str, values: Option<u64>) {
        messages::event("info", stage, serde_json::json!({"stage": stage}));
        let template = if values.is_some() { "{msg} {wide_bar} {percent}%, {eta} left" } else { "{msg} {spinner}" };
        self.0.set_style(ProgressStyle::with_template(template).expect("a valid template"));
        self.0.set_message(stage.to_owned());
        self.0.set_length(values.unwrap_or(0));
        self.0.reset();
    }

    fn advance(&self, values: u64) {
        self.0.inc(values);
    }
}
