//! The exit status.

use crate::{Error, ErrorKind};

#[derive(Clone, Copy)]
pub enum Status {
    Done = 0,
    Failed = 1,
    WrongUsage = 2,
    PartlyDone = 3,
}

impl Status {
    pub fn of(error: &Error) -> Self {
        if error.kind == ErrorKind::Usage { Self::WrongUsage } else { Self::Failed }
    }
}
