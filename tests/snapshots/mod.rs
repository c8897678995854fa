//! What the two generators write for each kernel in this folder, kept beside it as `NAME.ptx` and `NAME.cu`.
//!
//! A snapshot shows that the code has changed, not that it is right. Run with `UPDATE_SNAPSHOTS=1` to rewrite them,
//! and read the difference before you commit it.

use crate::common::{ROOT, printed, vyre_script};
use std::{env, fs, path::Path};

#[track_caller]
fn assert_snapshots(form: &str, extension: &str) {
    let files = Path::new(ROOT).join("tests/snapshots").read_dir().unwrap().map(|file| file.unwrap().path());
    let suites = Vec::from_iter(files.filter(|path| path.extension().is_some_and(|extension| extension == "rhai")));
    assert!(!suites.is_empty());
    for suite in suites {
        let generated = printed(vyre_script().args(["emit", "--as", form]).arg(&suite), 0);
        let snapshot = suite.with_extension(extension);
        if env::var_os("UPDATE_SNAPSHOTS").is_some() {
            fs::write(&snapshot, &generated).unwrap();
        }
        let recorded = fs::read_to_string(&snapshot).unwrap_or_default();
        let line = 1 + generated.lines().zip(recorded.lines()).take_while(|(a, b)| a == b).count();
        assert!(
            generated == recorded,
            "{}:{line} differs from what is generated. Rewrite it with UPDATE_SNAPSHOTS=1, and read the difference.",
            snapshot.display()
        );
    }
}

#[test]
fn the_generated_ptx_is_as_recorded() {
    assert_snapshots("ptx", "ptx");
}

#[test]
fn the_generated_cuda_is_as_recorded() {
    assert_snapshots("cuda", "cu");
}
