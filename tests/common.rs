//! Runs the binary on files that a test writes, with NVIDIA's tools at hand.

use rustix::process::{Pid, Signal};
use serde_json::Value;
use std::{
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    sync::{
        OnceLock,
        mpsc::{self, Receiver},
    },
    thread,
    time::{Duration, Instant},
};
use tempfile::TempDir;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// A folder under `target/` that outlasts the run.
pub fn kept(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

/// The folder `name`, with these wheels in it. They are fetched the first time.
pub fn wheels(name: &str, requirements: &str) -> PathBuf {
    let (folder, lock) = (kept(name), fs::File::create(kept(&format!("{name}.lock"))).unwrap());
    lock.lock().unwrap();
    if !folder.exists() {
        let download = TempDir::new_in(kept("")).unwrap();
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--no-deps", "--target"]).arg(download.path());
        let status = pip.args(requirements.split(' ')).status();
        assert!(status.is_ok_and(|status| status.success()), "the tests need python3 and pip, to fetch {requirements}");
        fs::rename(download.keep(), &folder).unwrap();
    }
    folder
}

/// NVRTC, nvcc and the headers of CUDA 13 or later. `version` is what pip puts after a name.
pub fn cuda_wheels(name: &str, version: &str) -> PathBuf {
    let parts = ["cuda-nvrtc", "cuda-nvcc", "cuda-runtime", "cuda-cccl", "cuda-crt", "nvvm"];
    let nvidia = wheels(name, &parts.map(|part| format!("nvidia-{part}{version}")).join(" ")).join("nvidia");
    nvidia.read_dir().unwrap().flatten().map(|it| it.path()).find(|it| it.join("bin/nvcc").exists()).unwrap()
}

/// The toolkit that most tests use.
pub fn toolkit() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| cuda_wheels("cuda-13.0", "==13.0.*"))
}

/// Makes Triton known to the Python that `command` starts.
pub fn with_triton(mut command: Command) -> Command {
    command.env("PYTHONPATH", wheels("triton-3.6", "triton==3.6.*")).env("TRITON_CACHE_DIR", kept("triton-cache"));
    command
}

/// The same for NumPy and ml_dtypes too.
pub fn with_python_packages(command: Command) -> Command {
    let mut command = with_triton(command);
    let folders = [wheels("numpy", "numpy==2.* ml_dtypes"), kept("triton-3.6")];
    command.env("PYTHONPATH", std::env::join_paths(folders).unwrap());
    command
}

/// The number in this variable, which lets a fuzzer run for longer than the tests do.
pub fn fuzz_setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |number| number.parse().unwrap())
}

pub fn ptxas() -> PathBuf {
    toolkit().join("bin/ptxas")
}

/// The binary, in the repository's root.
pub fn vyre_script() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_vyre-script"));
    command.current_dir(ROOT).env("VYRE_SCRIPT_NVRTC", toolkit()).env("VYRE_SCRIPT_CACHE", kept("cache"));
    command
}

/// A folder of a test's own.
pub struct Project(TempDir);

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::new().unwrap());
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    /// A project whose one suite is `scripts/a.rhai`.
    pub fn of(suite: &str) -> Self {
        Self::new(&[("scripts/a.rhai", suite)])
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn command(&self) -> Command {
        let mut command = vyre_script();
        command.current_dir(self.0.path());
        command
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Runs a command that takes `--json`.
    pub fn run(&self, args: &[&str]) -> Report {
        Report::of(self.command().args(args))
    }

    /// Runs a command, whose words are split as a shell's are, and gives all that it printed.
    #[track_caller]
    pub fn exits(&self, code: i32, words: &str) -> String {
        printed(self.command().args(shlex::split(words).unwrap()), code)
    }

    /// A strict shell in the project, with the binary on its path.
    pub fn shell(&self, script: &str) -> Command {
        let (ours, mut shell) = (self.command(), Command::new("bash"));
        let folder = Path::new(ours.get_program()).parent().unwrap();
        let path = format!("{}:{}:{}", self.path("bin").display(), folder.display(), std::env::var("PATH").unwrap());
        shell.args(["-euc", script]).current_dir(self.path("")).env("PATH", path);
        shell.envs(ours.get_envs().map(|(name, value)| (name, value.unwrap())));
        shell
    }
}

/// All that a command prints. It must exit with `code`.
#[track_caller]
pub fn printed(command: &mut Command, code: i32) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{text}");
    text
}

#[track_caller]
pub fn holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

/// What a command answered.
pub struct Report {
    pub code: i32,
    pub events: Vec<Value>,
    /// What a person would read.
    pub text: String,
}

impl Report {
    pub fn of(command: &mut Command) -> Self {
        Self::of_whole(command.args(["--json", "-"]))
    }

    /// For a command line that has `--json -` already.
    pub fn of_whole(command: &mut Command) -> Self {
        let Output { status, stdout, stderr } = command.output().unwrap();
        let events =
            String::from_utf8(stdout).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        Self { code: status.code().unwrap(), events, text: String::from_utf8(stderr).unwrap() }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}", self.text);
        self
    }

    pub fn all(&self, event: &str) -> Vec<&Value> {
        self.events.iter().filter(|found| found["event"] == event).collect()
    }

    pub fn summary(&self) -> &Value {
        self.all("summary").pop().unwrap()
    }

    /// In the order of their names.
    pub fn names(&self, status: &str) -> Vec<&str> {
        let tests = self.all("test").into_iter().filter(|test| test["status"] == status);
        let mut names: Vec<&str> = tests.map(|test| test["name"].as_str().unwrap()).collect();
        names.sort();
        names
    }

    /// The first finding, of a test or of a file that did not load.
    #[track_caller]
    pub fn finding(&self) -> &Value {
        self.events
            .iter()
            .find_map(|event| event["findings"].get(0))
            .unwrap_or_else(|| panic!("no finding: {}", self.text))
    }
}

#[track_caller]
pub fn assert_finding(finding: &Value, kind: &str, (file, line): (&str, u64), says: &[&str]) {
    assert!(finding["kind"] == kind && finding["line"] == line, "{finding}");
    assert!(finding["file"].as_str().unwrap().ends_with(file), "{finding}");
    holds(finding["message"].as_str().unwrap(), says);
}

/// A command that is still running, with its events as they come.
pub struct Running {
    pub child: Child,
    events: Receiver<Value>,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        command.args(["--json", "-"]).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        let (mut child, (sender, events)) = (command.spawn().unwrap(), mpsc::channel());
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        thread::spawn(move || {
            lines.map(|line| serde_json::from_str(&line).unwrap()).try_for_each(|event| sender.send(event))
        });
        Self { child, events }
    }

    /// The events up to the next one of this kind, which is the last of them.
    #[track_caller]
    pub fn until(&self, event: &str) -> Report {
        let mut events: Vec<Value> = Vec::new();
        while events.last().is_none_or(|last| last["event"] != event) {
            events.push(self.events.recv_timeout(PATIENCE).unwrap_or_else(|_| panic!("no `{event}` after {events:?}")));
        }
        Report { code: 0, text: format!("{events:?}"), events }
    }

    /// The test process, and then the device workers that it has started.
    pub fn workers(&self) -> Vec<u32> {
        let children = |pid: u32| -> Vec<u32> {
            let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
            let lists =
                String::from_iter(threads.flat_map(|thread| fs::read_to_string(thread.path().join("children"))));
            lists.split_whitespace().map(|pid| pid.parse().unwrap()).collect()
        };
        children(self.child.id()).into_iter().flat_map(|tests| [vec![tests], children(tests)].concat()).collect()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Far more than anything needs: it only keeps a broken test from hanging.
const PATIENCE: Duration = Duration::from_secs(120);

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < PATIENCE, "this never came to hold");
        thread::sleep(Duration::from_millis(10));
    }
}

pub fn signal(pid: u32, signal: Signal) {
    rustix::process::kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}
