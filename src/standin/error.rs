//! Why a call fails.

use crate::finding::{Finding, Kind};
use std::io;

/// The runtime and the driver give these the same numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    InvalidValue = 1,
    OutOfMemory = 2,
    NotInitialized = 3,
    InvalidConfiguration = 9,
    InvalidPitch = 12,
    InvalidSymbol = 13,
    InvalidChannelDescriptor = 20,
    InvalidDirection = 21,
    NoDevice = 100,
    InvalidDevice = 101,
    InvalidImage = 200,
    InvalidContext = 201,
    NoKernelImage = 209,
    UnsupportedLimit = 215,
    InvalidPtx = 218,
    FileNotFound = 301,
    InvalidHandle = 400,
    IllegalState = 401,
    NotFound = 500,
    IllegalAddress = 700,
    LaunchTimeout = 702,
    Assertion = 710,
    AlreadyRegistered = 712,
    NotRegistered = 713,
    MisalignedAddress = 716,
    LaunchFailure = 719,
    CooperativeLaunchTooLarge = 720,
    NotSupported = 801,
    CaptureUnsupported = 900,
    CaptureInvalidated = 901,
    CaptureMerge = 902,
    CaptureUnmatched = 903,
    CaptureUnjoined = 904,
    CaptureIsolation = 905,
    CaptureImplicit = 906,
    CapturedEvent = 907,
    CaptureWrongThread = 908,
    GraphUpdateFailure = 910,
    InvalidClusterSize = 912,
}

#[derive(Debug, derive_more::From)]
pub enum Error {
    /// It is only the program's business.
    #[from]
    Status(Status),
    /// The program gets the status, and its user the findings.
    Found(Status, Vec<Finding>),
    /// The process has ended.
    Lost,
}

pub type Result<T = ()> = std::result::Result<T, Error>;

impl Error {
    pub fn found(status: Status, finding: impl Into<Finding>) -> Self {
        Self::Found(status, vec![finding.into()])
    }

    /// `what` completes "the stand-ins for CUDA lack".
    pub fn lacking(what: impl std::fmt::Display) -> Self {
        let finding = Finding::new(Kind::Unsupported, format!("the stand-ins for CUDA lack {what}"));
        let fix = "test this part on a GPU; docs/guides/programs.md lists what the stand-ins cover";
        Self::found(Status::NotSupported, finding.fix(fix))
    }
}

impl From<io::Error> for Error {
    fn from(_: io::Error) -> Self {
        Self::Lost
    }
}

pub fn require(holds: bool, otherwise: Status) -> Result {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}
