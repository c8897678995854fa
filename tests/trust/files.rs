//! Files as people save them, and where a script may write.

use crate::common::{Project, holds, printed, with_python_packages};
use std::os::unix::fs::symlink;

const CUDA: &str = "// é\n#define TWO \\\n 2\nextern \"C\" __global__ void twice(unsigned* o) {\n  o[threadIdx.x] = TWO * threadIdx.x;\n}\n";
const PTX: &str = "#!ptxas\n// é\n.version 8.0\n.target sm_80\n.address_size 64\n.visible .entry seven(.param .u64 o) {\n.reg .u64 %a;\nld.param.u64 %a, [o];\nst.u32 [%a], 7;\nret;\n}\n";
const SUITE: &str = r#"#!/usr/bin/env vyre-script
test("café", || {
    check(launch(cuda("é k.cu", "twice", #{ workgroup: 2 }, || { output("o", U32, 2); })), #{ expect: #{ o: [0, 2] } });
    check(launch(ptx("é k.ptx", "seven", #{ workgroup: 1 }, || { output("o", U32, 1); })), #{ expect: #{ o: [7] } });
    assert_eq(load("é t.csv"), [1.5, 2.0]);
    assert(false, "line 6");
});
"#;

fn passes(project: &Project, body: &str) {
    project.write("scripts/a.rhai", format!("test(\"t\", || {{ {body} }});"));
    project.run(&["run", "--paths", "emulator,emulator-nvrtc"]).exits(0);
}

#[test]
fn marks_line_ends_accents_and_spaces_change_nothing() {
    let ways: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for saved in ways {
        let project = Project::new(&[]);
        for (name, text) in [("é s.rhai", SUITE), ("é k.cu", CUDA), ("é k.ptx", PTX), ("é t.csv", "x\n1.5\n2\n")] {
            project.write(&format!("my tésts/{name}"), saved(text));
        }
        let report = project.run(&["run", "my tésts", "--paths", "emulator"]).exits(1);
        assert_eq!(
            (report.names("failed"), report.finding()["line"].as_u64()),
            (vec!["café"], Some(6)),
            "{}",
            report.text
        );
    }
}

#[test]
fn every_kind_of_npy_reads_in_c_order() {
    let project = Project::new(&[]);
    for (version, order, fortran) in [(1, '<', false), (2, '>', false), (3, '<', true), (1, '>', true)] {
        let header = format!(
            "{{'descr': '{order}u2', 'fortran_order': {}, 'shape': (2, 3), }}\n",
            if fortran { "True" } else { "False" }
        );
        let len = (header.len() as u32).to_le_bytes();
        let values: [u16; 6] = if fortran { [1, 4, 2, 5, 3, 6] } else { [1, 2, 3, 4, 5, 6] };
        let data = values.map(if order == '<' { u16::to_le_bytes } else { u16::to_be_bytes }).concat();
        let file =
            [b"\x93NUMPY", &[version, 0][..], &len[..if version == 1 { 2 } else { 4 }], header.as_bytes(), &data]
                .concat();
        project.write("scripts/t.npy", &file);
        passes(&project, r#"assert_eq(load("t.npy"), tensor(U16, [1, 2, 3, 4, 5, 6]));"#);
        project.write("scripts/t.npy", &file[..file.len() - 1]);
        assert!(project.run(&["run"]).exits(1).text.contains("ends after 5 of its 6"));
    }
}

#[test]
fn a_safetensors_file_gives_the_tensor_that_is_named() {
    let header = r#"{"__metadata__":{"a":"b"},"w":{"dtype":"BF16","shape":[1,2],"data_offsets":[0,4]},"m":{"dtype":"BOOL","shape":[2],"data_offsets":[4,6]}}"#;
    let project = Project::new(&[]);
    project.write(
        "scripts/t.safetensors",
        [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &[0x80, 0x3f, 0, 0xc0, 1, 0]].concat(),
    );
    passes(
        &project,
        r#"assert_eq(load("t.safetensors", #{ name: "w" }), tensor(BF16, [1.0, -2.0]));
           assert_eq(load("t.safetensors", #{ name: "m" }), [true, false]);
           assert("w, m" in expect_finding("script", || load("t.safetensors")).fix);"#,
    );
}

#[test]
fn what_is_saved_loads_the_same() {
    let body = r#"for format in ["npy", "npz", "safetensors", "csv"] { for ty in [BOOL, I8, U64, I64, F8E4M3, F8E5M2, BF16, F16, F32, F64] {
        save(corpus::edges(ty), `out/t.${format}`);
        let back = load(`out/t.${format}`, #{ type: ty });
        if ty == BOOL { assert_eq(back.cast(U8), corpus::edges(ty).cast(U8)); } else { assert_eq(back, corpus::edges(ty)); }
    } }"#;
    passes(&Project::new(&[]), body);
}

#[test]
fn a_table_that_could_hide_missing_values_warns_until_the_script_says() {
    let project = Project::new(&[("scripts/gap.csv", "x,y\n1.5,2.0\n,\n"), ("scripts/titles.csv", "0\n0.5\n")]);
    project.write("scripts/a.rhai", r#"test("t", || assert_eq(load("gap.csv"), [1.5, 2.0]));"#);
    holds(&project.exits(0, "run"), &["line 3 of", "empty_is_nan"]);
    project.exits(1, "run --strict");
    project.write(
        "scripts/a.rhai",
        r#"test("t", || {
            assert_eq(load("gap.csv", #{ empty_is_nan: false }), [1.5, 2.0]);
            assert_eq(is_nan(load("gap.csv", #{ empty_is_nan: true })), [false, false, true, true]);
            assert_eq(load("titles.csv", #{ header: true }), [0.5]);
        });"#,
    );
    project.exits(0, "run --strict");
}

#[test]
fn names_stay_text_in_generated_code() {
    let body = r#"let name = "*/ \" \\ \n#error %n }; é";
        let k = kernel(name, #{ workgroup: 1 }, || { let o = output(name, U32, 1); assert(gid() == 0, name); o[0] = param("int", U32); });
        assert_eq(check(launch(k, #{ "int": 5 }))[name], [5]);"#;
    passes(&Project::new(&[]), body);
}

#[test]
fn a_script_writes_only_in_the_project_or_the_named_folder() {
    let (project, outside) = (Project::of(""), Project::new(&[("kept.npy", "kept")]));
    symlink(outside.path(""), project.path("scripts/link")).unwrap();
    symlink(outside.path("kept.npy"), project.path("scripts/link.npy")).unwrap();
    let (target, folder) = (outside.path("kept.npy").display().to_string(), outside.path("").display().to_string());
    for path in [&target, "link/kept.npy", "link.npy", &format!("absent/../../../../../..{target}")] {
        project.write("scripts/a.rhai", format!("test(\"t\", || {{ save(iota(U8, 1), {path:?}); assert(true); }});"));
        assert!(project.run(&["run"]).exits(1).text.contains("outside the project"), "{path}");
    }
    assert_eq!(std::fs::read(&target).unwrap(), b"kept");
    project.write("scripts/a.rhai", format!("test(\"t\", || {{ save(iota(U8, 1), {target:?}); assert(true); }});"));
    project.run(&["run", "--out-dir", &folder]).exits(0);
}

#[test]
fn nvrtc_flags_that_could_write_files_are_refused() {
    let body = r#"let with_flag = |flag| lint("k.cu", #{ flags: [flag] });
        for flag in ["--time=t.csv", "--create-pch=p", "-Xptxas=-o x", "-G --time=t.csv"] {
            assert("not supported" in expect_finding("script", || with_flag.call(flag)).message);
        }
        for flag in ["--use_fast_math", "-G", "-DN=1", "--std=c++17"] { assert(with_flag.call(flag).valid, flag); }"#;
    passes(&Project::new(&[("scripts/k.cu", CUDA)]), body);
}

#[test]
fn a_pipe_is_refused_and_not_waited_for() {
    let project = Project::of(r#"test("t", || assert(load("pipe.npy").len() > 0));"#);
    assert!(std::process::Command::new("mkfifo").arg(project.path("scripts/pipe.npy")).status().unwrap().success());
    assert!(project.run(&["run"]).exits(1).text.contains("not an ordinary file"));
}

#[test]
fn what_numpy_and_ml_dtypes_save_has_its_values() {
    let project = Project::new(&[("scripts/model.pt", "")]);
    let program = "import numpy as np, ml_dtypes as ml
x = np.array([[1.5, -2], [0.25, 3]])
for name in ['bfloat16', 'float8_e4m3fn', 'float8_e5m2']: np.save(name, x.astype(getattr(ml, name)))
np.savez('one', x.T.copy().T); np.savez_compressed('two', w=x.astype(ml.bfloat16), n=np.arange(3))
np.savetxt('spaced.csv', x, header='a b'); np.savetxt('commas.csv', x, delimiter=',', header='a,b', footer='the end')";
    let mut python = with_python_packages(std::process::Command::new("python3"));
    printed(python.args(["-c", program]).current_dir(project.path("scripts")), 0);
    passes(
        &project,
        r#"let x = tensor(F64, [1.5, -2, 0.25, 3]);
           assert_eq(load("bfloat16.npy"), x.cast(BF16));
           assert_eq(load("bfloat16.npy", #{ type: F32 }), x.cast(F32));
           assert_eq(load("float8_e5m2.npy"), x.cast(F8E5M2));
           assert_eq(load("float8_e4m3fn.npy", #{ type: F8E4M3 }), x.cast(F8E4M3));
           assert_eq(load("two.npz", #{ name: "w" }), x.cast(BF16));
           for file in ["one.npz", "spaced.csv", "commas.csv"] { assert_eq(load(file, #{ shape: true }), x.reshape([2, 2])); }
           let fix = |file| expect_finding("script", || load(file)).fix;
           assert("type: F8E4M3" in fix.call("float8_e4m3fn.npy") && "w, n" in fix.call("two.npz"));
           assert("save_file" in fix.call("model.pt"));"#,
    );
    let mut archive = std::fs::read(project.path("scripts/one.npz")).unwrap();
    let value = archive.windows(8).position(|bytes| bytes == 0.25f64.to_le_bytes()).unwrap();
    archive[value] = 1;
    project.write("scripts/one.npz", archive);
    project.write("scripts/a.rhai", r#"test("t", || assert_eq(load("one.npz").len(), 4));"#);
    holds(&project.exits(1, "run"), &["checksum"]);
}
