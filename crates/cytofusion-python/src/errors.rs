//! Errors as Python's exceptions.

use cytofusion::{Error, ErrorKind};
use pyo3::prelude::*;

mod classes {
    pyo3::import_exception!(cytofusion.errors, UsageError);
    pyo3::import_exception!(cytofusion.errors, InputError);
    pyo3::import_exception!(cytofusion.errors, WaitingError);
}

pub fn raised(error: Error) -> PyErr {
    let message = error.to_string();
    match error.kind {
        ErrorKind::Usage => classes::UsageError::new_err(message),
        ErrorKind::Waiting => classes::WaitingError::new_err(message),
        ErrorKind::Failed | ErrorKind::Cancelled => classes::InputError::new_err(message),
    }
}
