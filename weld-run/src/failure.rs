//! How the command fails: a message and an exit status.

use std::io::Write;

use anstyle::AnsiColor;
use weld::ErrorKind;

pub const BAD_USAGE_OR_INPUT: u8 = 2;
const COMPILE_ERROR: u8 = 3;
const RUN_ERROR: u8 = 4;

pub struct Failure {
    status: u8,
    message: String,
}

impl Failure {
    /// Prints the message, and gives the exit status.
    pub fn report(self) -> u8 {
        // If standard error is closed the status must do.
        let _ = match self.message.split_once(':') {
            Some((word @ "error", rest)) => {
                let style = AnsiColor::Red.on_default().bold();
                writeln!(anstream::stderr(), "{style}{word}{style:#}:{rest}")
            }
            _ => writeln!(anstream::stderr(), "{}", self.message),
        };
        self.status
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Failure {
        Failure { status: BAD_USAGE_OR_INPUT, message: format!("error: {error:#}") }
    }
}

impl From<weld::Error> for Failure {
    fn from(error: weld::Error) -> Failure {
        let status = match error.kind() {
            ErrorKind::Configuration | ErrorKind::Signature => BAD_USAGE_OR_INPUT,
            ErrorKind::Compile => COMPILE_ERROR,
            _ => RUN_ERROR,
        };
        Failure { status, message: error.to_string() }
    }
}
