//! Why a command failed, and how the user is told.

use std::io::{self, Write};
use std::process::ExitCode;

use super::destinations::BadDestination;
use super::output::{FileError, plural};
use super::remote::{AskError, RequestError};
use crate::diagnostic::{Diagnostics, printable};
use crate::import::ImportError;
use crate::offline::DataError;
use crate::offline::testing::SaveError;
use crate::offline::tuning::TuningError;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{}The policies have {}.", .0.coloured(), plural(.0.errors(), "error"))]
    Policies(Diagnostics),
    #[error("{}The tests have {}.", .0.coloured(), plural(.0.errors(), "error"))]
    Tests(Diagnostics),
    #[error("{}", .0.coloured().trim_end())]
    Expression(Diagnostics),
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error(transparent)]
    Ask(#[from] AskError),
    #[error(transparent)]
    Data(#[from] DataError),
    #[error(transparent)]
    Import(#[from] ImportError),
    #[error(transparent)]
    Save(#[from] SaveError),
    #[error(transparent)]
    Tuning(#[from] TuningError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Destination(#[from] BadDestination),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
    #[error("{0}")]
    Message(String),
}

impl From<Diagnostics> for Failure {
    fn from(diagnostics: Diagnostics) -> Failure {
        Failure::Policies(diagnostics)
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Failure {
        Failure::Message(message)
    }
}

impl Failure {
    /// Writes it to standard error, and gives the status to exit with.
    pub fn report(self) -> ExitCode {
        let message = match &self {
            // The reader, such as `head`, has seen enough.
            Failure::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => return ExitCode::SUCCESS,
            // Diagnostics are safe to print already, and escaping them would spoil their colours.
            Failure::Policies(_) | Failure::Tests(_) | Failure::Expression(_) => self.to_string(),
            Failure::Request(_)
            | Failure::Ask(_)
            | Failure::Data(_)
            | Failure::Import(_)
            | Failure::Save(_)
            | Failure::Tuning(_)
            | Failure::File(_)
            | Failure::Destination(_)
            | Failure::Output(_)
            | Failure::Message(_) => format!("error: {}", printable(&self.to_string())),
        };
        let _ = writeln!(anstream::stderr(), "{message}");
        ExitCode::FAILURE
    }
}
