//! Why a check did not pass, and how the errors of the folders below become findings.

use crate::{
    device::{DeviceError, INSTALL_NVCC, INSTALL_NVRTC, INSTALL_OLDER_NVRTC},
    finding::{Cause, Evidence, Finding, Kind},
    frontend,
};

pub(super) const FIX_RESIDENCY: &str =
    "launch fewer workgroups and let each loop over more elements, or split the kernel at the barrier";

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Failure {
    /// Never empty.
    pub findings: Vec<Finding>,
    /// A GPU, a compiler or a header was needed, and this machine lacks it.
    pub unavailable: bool,
    /// A compiler has rejected the user's source.
    pub is_compile_error: bool,
    /// A back end cannot do what was asked, so the test is skipped.
    pub is_lacking: bool,
    /// The test process had to be replaced.
    pub ends_process: bool,
    /// The back end's path that has failed, other than by a mismatch.
    pub path: Option<super::Path>,
    /// For each mismatch between buffers.
    pub evidence: Vec<Evidence>,
}

pub type Checked<T> = Result<T, Failure>;

impl Failure {
    /// Something that the script asked for makes no sense.
    pub fn mistake(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Finding::mistake(message, fix).into()
    }

    pub fn unreadable(path: &std::path::Path, error: &std::io::Error) -> Self {
        let fix = match error.kind() {
            std::io::ErrorKind::FileTooLarge => crate::base::Limit::File.fix("move the data to a .npy file"),
            _ => "check its permissions and its path, which in a script is relative to the script's file".into(),
        };
        Self::mistake(format!("cannot read {}: {error}", path.display()), fix)
    }

    pub(super) fn dependent_sample() -> Self {
        let fix = "sample a single launch that has no grid barrier and no atomics on buffers";
        Self::mistake("`sample` cannot check workgroups that depend on each other", fix)
    }

    pub fn internal(what: impl Into<String>) -> Self {
        Finding::from(Cause::Internal(what.into())).into()
    }

    pub fn kind(&self) -> Kind {
        self.findings[0].kind()
    }

    /// Gives each finding the message that `reword` makes of its own, unless its cause is typed.
    pub fn reworded(mut self, reword: impl Fn(&str) -> String) -> Self {
        for finding in &mut self.findings {
            if let Cause::Described(_, message) = &mut *finding.cause {
                *message = reword(message);
            }
        }
        self
    }

    /// Places the findings that have no place yet.
    pub fn at(mut self, at: &crate::base::Location) -> Self {
        self.findings = self.findings.into_iter().map(|finding| finding.at(at)).collect();
        self
    }
}

impl From<Vec<Finding>> for Failure {
    fn from(findings: Vec<Finding>) -> Self {
        Self {
            findings,
            unavailable: false,
            is_compile_error: false,
            is_lacking: false,
            ends_process: false,
            path: None,
            evidence: Vec::new(),
        }
    }
}

impl From<Finding> for Failure {
    fn from(finding: Finding) -> Self {
        vec![finding].into()
    }
}

impl From<crate::data::DataError> for Failure {
    fn from(error: crate::data::DataError) -> Self {
        Self::mistake(error.to_string(), error.fix())
    }
}

impl From<frontend::Error> for Failure {
    fn from(error: frontend::Error) -> Self {
        match error {
            frontend::Error::Rejected(findings) => Self { is_compile_error: true, ..findings.into() },
            frontend::Error::Missing(finding) => Self { unavailable: true, ..finding.into() },
            frontend::Error::Device(error) => error.into(),
        }
    }
}

impl From<DeviceError> for Failure {
    fn from(error: DeviceError) -> Self {
        let (kind, fix) = match error {
            DeviceError::NoGpu(_) => {
                (Kind::Unsupported, "run on a machine with an NVIDIA GPU, or choose the `emulator` path")
            }
            DeviceError::GpuBusy => (
                Kind::Unsupported,
                "stop the other process, or run NVIDIA's MPS daemon; `resident()` needs a second process of ours",
            ),
            DeviceError::TooLittleSharedMemory { .. } => {
                (Kind::Unsupported, "use smaller tiles or another GPU, or choose the `emulator` path")
            }
            DeviceError::GpuTooOld { .. } => (Kind::Unsupported, "use a newer GPU, or choose the `emulator` path"),
            DeviceError::NoNvrtc(_) => (Kind::Unsupported, INSTALL_NVRTC),
            DeviceError::NvrtcTooNew(_) => (Kind::Unsupported, INSTALL_OLDER_NVRTC),
            DeviceError::NoNvcc(_) => (Kind::Unsupported, INSTALL_NVCC),
            DeviceError::NoPython(_) => (
                Kind::Unsupported,
                "install Python 3 with the packages that the file needs, or name an interpreter in VYRE_SCRIPT_PYTHON",
            ),
            DeviceError::PythonEnded(_) => (Kind::Script, "check that Python can import the file by itself"),
            DeviceError::CompilerTimeout(_) => (Kind::Timeout, "allow more time with `--timeout SECONDS`"),
            DeviceError::Compile(_) => (Kind::Script, "correct the source"),
            DeviceError::Refused(_) => (
                Kind::InvalidPtx,
                "check that the driver is as new as the PTX version, and the GPU as new as its target",
            ),
            DeviceError::NotResident { .. } => (Kind::Script, FIX_RESIDENCY),
            DeviceError::GuardBandWritten { .. } | DeviceError::InputChanged { .. } => {
                (Kind::OutOfBounds, "run it on the `emulator` path, which names the line")
            }
            DeviceError::Assertion => (Kind::Assertion, "run it on the `emulator` path, which names the line"),
            DeviceError::OutOfMemory => (Kind::DeviceFault, "use smaller buffers, or stop other programs on the GPU"),
            DeviceError::Timeout => (Kind::Timeout, Finding::TIMEOUT_FIX),
            DeviceError::LauncherNotLoaded(_) => {
                (Kind::Script, "define what it lacks in the launcher's file, or include the file that does")
            }
            DeviceError::LauncherFailed(_) => {
                (Kind::DeviceFault, "find the call that fails, by checking what each returns")
            }
            DeviceError::Protocol => return Self::internal(error.to_string()),
            DeviceError::Driver(_) | DeviceError::Lost(_) => {
                (Kind::DeviceFault, "run it on the `emulator` path, which may name the line")
            }
        };
        let unavailable = kind == Kind::Unsupported;
        let is_compile_error = matches!(error, DeviceError::Compile(_));
        Self { unavailable, is_compile_error, ..Finding::new(kind, error.to_string()).fix(fix).into() }
    }
}
