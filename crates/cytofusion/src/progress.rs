use std::time::Duration;

use cytofusion_engine::Progress;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::messages;

/// Draws on standard error if that is a terminal, and clears itself when dropped.
pub struct Bar(ProgressBar);

impl Bar {
    pub fn new() -> Self {
        let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
        if messages::is_json() {
            bar.set_draw_target(ProgressDrawTarget::hidden());
        }
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        Self(bar)
    }

    pub fn clear(&self) {
        self.0.finish_and_clear();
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
