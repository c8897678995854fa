//! The cache and `watch` know every file that decides what a compiler makes.

use super::{COMPILERS, kernel, project, run};
use crate::common::{Project, Report, Running, toolkit};
use std::{fs, os::unix::fs::PermissionsExt};

/// Each is the options, the kernel's first lines, and a header that then makes `N` wrong.
const WAYS: [(&str, &str, &str); 6] = [
    ("", "/* note */ #include \"n.h\"", "scripts/n.h"),
    ("", "#define NAME(x) #x\n#include NAME(n.h)", "scripts/n.h"),
    (r#"flags: ["-Ilib"]"#, "#include <n.h>", "lib/n.h"),
    (r#"flags: ["--pre-include=lib/n.h"]"#, "", "lib/n.h"),
    // These two files are new.
    ("", "#if __has_include(\"new.h\")\n#include \"new.h\"\n#else\n#define N 7\n#endif", "scripts/new.h"),
    (r#"include: ["../first", "../lib"]"#, "#include <n.h>", "first/n.h"),
];

fn each_way(compiler: &str, check: impl Fn(&Project, &str)) {
    for (options, lines, header) in WAYS {
        let project = project(&format!("{compiler}, {options}"), &kernel(lines, "N"));
        project.write(if options.is_empty() { "scripts/n.h" } else { "lib/n.h" }, "#define N 7");
        check(&project, header);
    }
}

#[test]
fn the_cache_is_never_stale() {
    each_way(COMPILERS[0], |project, header| {
        run(project).exits(0);
        project.write(header, "#define N 8");
        assert_eq!(run(project).exits(1).finding()["kind"], "mismatch", "{header}");
    });
}

#[test]
#[ignore = "slow"]
fn slow_watch_follows_what_either_compiler_has_read_or_looked_for() {
    for compiler in COMPILERS {
        each_way(compiler, |project, header| {
            let running = Running::start(project.command().args(["watch", "--paths", "emulator"]));
            assert_eq!(running.until("summary").names("passed"), ["k"], "{header}");
            project.write(".draft", "#define N 8");
            fs::create_dir_all(project.path(header).parent().unwrap()).unwrap();
            fs::rename(project.path(".draft"), project.path(header)).unwrap();
            while running.until("summary").names("failed") != ["k"] {}
        });
    }
}

#[test]
fn a_files_kernels_share_one_compilation_and_a_second_run_needs_none() {
    let project = Project::of(
        r#"matrix("m", #{ name: ["a", "b"], n: [1, 2] }, |c| {
            sanitize(launch(cuda("k.cu", c.name), #{ out: zeros(I32, c.n) }, #{ workgroup: 1 }));
        });"#,
    );
    project.write("scripts/k.cu", "#include <map>\n__global__ void a(int* out) {}\n__global__ void b(int* out) {}");
    let (log, real) = (project.path("log"), toolkit().join("bin/nvcc"));
    project.write("nvcc", format!("#!/bin/sh\necho \"$@\" >> {log:?}\nexec {real:?} \"$@\"\n"));
    fs::set_permissions(project.path("nvcc"), fs::Permissions::from_mode(0o755)).unwrap();
    for _ in 0..2 {
        Report::of(project.command().env("VYRE_SCRIPT_NVCC", project.path("nvcc")).arg("run")).exits(0);
        // One for the code, and one for the parameters.
        assert_eq!(project.read("log").matches("unit.cu").count(), 2);
    }
}
