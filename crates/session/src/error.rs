//! What kind of failure an error is, for exit statuses and for JSON.

use schemars::JsonSchema;
use serde::Serialize;
use tenure_files::Error as FileError;

use crate::archive::NotInArchive;

/// A mistake in a request that only shows once its inputs are looked at.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

/// A step that costs the service something was not allowed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct NoConsent(pub String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// The arguments are wrong.
    Usage,
    /// The heap has no such object, class or field.
    NotFound,
    /// The SQL is wrong, or needs too much.
    Query,
    /// A dump or a recording cannot be read.
    Input,
    /// An output cannot be written.
    Output,
    /// A JVM or a core cannot be reached or dumped.
    Capture,
    /// The step would pause or slow the JVM, and was not allowed.
    Consent,
    Cancelled,
    Other,
}

/// A failure, as JSON has it.
#[derive(Serialize, JsonSchema)]
pub struct Failure {
    pub error: FailureDetail,
}

#[derive(Serialize, JsonSchema)]
pub struct FailureDetail {
    pub kind: ErrorKind,
    pub message: String,
}

impl Failure {
    pub fn new(kind: ErrorKind, message: String) -> Failure {
        Failure { error: FailureDetail { kind, message } }
    }
}

impl ErrorKind {
    pub fn of(error: &anyhow::Error) -> ErrorKind {
        use tenure_heap::Error as HeapError;
        use tenure_query::Error as QueryError;
        match (error.downcast_ref(), error.downcast_ref(), error.downcast_ref()) {
            (Some(FileError::IsInput(_) | FileError::Protected { .. }), ..) => ErrorKind::Usage,
            (Some(_), ..) | (.., Some(QueryError::Write(_))) => ErrorKind::Output,
            (_, Some(HeapError::Cancelled), _) | (.., Some(QueryError::Cancelled)) => {
                ErrorKind::Cancelled
            }
            (_, Some(_), _) => ErrorKind::Input,
            (.., Some(_)) => ErrorKind::Query,
            _ if error.is::<UsageError>() => ErrorKind::Usage,
            _ if error.is::<NoConsent>() => ErrorKind::Consent,
            _ if error.is::<tenure_analysis::TargetError>() => ErrorKind::NotFound,
            _ if error.is::<tenure_profile::Error>() || error.is::<NotInArchive>() => {
                ErrorKind::Input
            }
            _ if error.is::<tenure_capture::Error>() => ErrorKind::Capture,
            _ => ErrorKind::Other,
        }
    }
}
