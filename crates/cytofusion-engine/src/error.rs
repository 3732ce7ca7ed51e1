//! Carrying our errors through DataFusion, and turning DataFusion's errors into ours.

use std::error::Error as StdError;

use cytofusion_core::Error;
use datafusion::error::DataFusionError;

pub(crate) fn to_datafusion(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// The error for a name in SQL that is none of the `known` columns.
pub(crate) fn unknown_name<'a>(sql: &str, name: &str, place: &str, known: impl Iterator<Item = &'a str>) -> Error {
    Error::unknown_column(sql, name, place, known)
        .detail(format!("if it is a value, put it in single quotes: '{name}'"))
}

/// Our own error if `error` carries one, and otherwise DataFusion's words under `headline`.
pub fn from_datafusion(headline: &str, error: DataFusionError) -> Error {
    let mut causes = std::iter::successors(Some(&error as &dyn StdError), |&error| error.source());
    if let Some(own) = causes.find_map(|cause| cause.downcast_ref::<Error>()) {
        return own.clone();
    }
    in_our_words(headline, &error).with_source(error)
}

fn in_our_words(headline: &str, error: &DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::SchemaError(cause, _) => match &**cause {
            // DataFusion's message lists every column, and a screen has thousands.
            datafusion::common::SchemaError::FieldNotFound { field, valid_fields } => {
                let known = valid_fields.iter().map(|column| column.name.as_str());
                unknown_name("the query", &field.flat_name(), "its tables", known)
            }
            _ => Error::usage(headline).detail(cause),
        },
        DataFusionError::SQL(cause, _) => Error::usage(headline).detail(cause),
        root @ (DataFusionError::Plan(_) | DataFusionError::NotImplemented(_) | DataFusionError::Configuration(_)) => {
            Error::usage(headline).detail(root.message())
        }
        DataFusionError::ResourcesExhausted(cause) => Error::failed(format!("{headline} for want of memory"))
            .detail(cause)
            .detail("raise --memory-limit, or ask for less at once"),
        root => Error::failed(headline).detail(root.message()),
    }
}
