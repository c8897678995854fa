//! Every Rhai example in the README and the docs is a suite that passes, and the README's failure is a real one.

use crate::common::{Project, ROOT, Report, with_python_packages};
use std::{fs, os::unix::fs::symlink, path::Path};

#[test]
fn every_rhai_example_passes() {
    let (root, project) = (Path::new(ROOT), Project::new(&[]));
    // An example can name the kernels as a suite in `scripts/` would, or as one in the root.
    fs::create_dir(project.path("scripts")).unwrap();
    ["kernels", "scripts/kernels"]
        .into_iter()
        .for_each(|link| symlink(root.join("kernels"), project.path(link)).unwrap());
    let mut examples = 0;
    for page in
        fs::read_dir(root.join("docs")).unwrap().map(|file| file.unwrap().path()).chain([root.join("README.md")])
    {
        // These need a back end, and its tests run them.
        if page.ends_with("vyre.md") {
            continue;
        }
        let text = String::from_utf8_lossy(&fs::read(&page).unwrap()).into_owned();
        for (index, block) in text.split("```rhai\n").skip(1).enumerate() {
            project.write(
                &format!("scripts/{}-{index}.rhai", page.file_stem().unwrap().display()),
                block.split("```").next().unwrap(),
            );
            examples += 1;
        }
    }
    let report = Report::of(with_python_packages(project.command()).args([
        "run",
        "--paths",
        "emulator",
        "--allow-exec",
        "--strict",
    ]))
    .exits(0);
    let files: std::collections::HashSet<_> =
        report.all("test").into_iter().filter(|test| test["status"] == "passed").map(|test| &test["file"]).collect();
    assert_eq!(files.len(), examples);
}

#[test]
fn the_failure_in_the_readme_is_real() {
    let kernel = "\
extern \"C\" __global__ void reverse(const float *x, float *y) {
    __shared__ float tile[32];
    tile[threadIdx.x] = x[threadIdx.x];
    y[threadIdx.x] = tile[31 - threadIdx.x];
}
";
    let suite = r#"test("reverse", || {
        let k = cuda("../kernels/reverse.cu", "reverse", #{ workgroup: 32 }, || {
            input("x", F32, 32); output("y", F32, 32);
        });
        check(launch(k, #{ x: iota(F32, 32) }), #{ expect: #{ y: tabulate(F32, 32, |i| 31 - i) } });
    });"#;
    let project = Project::new(&[("kernels/reverse.cu", kernel), ("scripts/reverse.rhai", suite)]);
    let printed = project.run(&["run"]).exits(1).text;
    let shown = include_str!("../README.md").split("```text\n").nth(1).unwrap().split("```").next().unwrap();
    assert!(printed.contains(shown), "{printed}");
}

#[test]
fn the_instruction_that_the_architecture_adds_is_in_just_the_two_lines_that_it_shows() {
    let files = walkdir::WalkDir::new(Path::new(ROOT).join("src")).into_iter().map(Result::unwrap);
    let text: String = files.filter_map(|file| fs::read_to_string(file.path()).ok()).collect();
    let lines = Vec::from_iter(text.lines().map(str::trim).filter(|line| line.to_lowercase().contains("bmsk")));
    assert_eq!(lines.len(), 2, "{lines:#?}");
    assert!(lines.iter().all(|line| include_str!("../docs/architecture.md").contains(line)), "{lines:#?}");
}
