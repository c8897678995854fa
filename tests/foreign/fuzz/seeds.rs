//! The valid PTX that mutants are made from.

use crate::{
    common::{Project, ROOT},
    foreign::lint::mutate::seeds as instructions,
};
use std::fs;

/// Gives one instruction operands that are defined, and addresses that are good.
fn kernel_around(instruction: &str) -> String {
    let typed = ["u16", "s16", "f16", "u32", "s32", "f32", "f16x2", "u64", "s64", "f64"];
    let defined = |n| {
        format!("setp.lt.u32 %p{n}, %u32, 9; mov.b16 %h{n}, {n}; shr.b32 %r{n}, %u32, {n}; add.u64 %d{n}, %u64, 0; ")
    };
    format!(
        ".version 9.0 .target sm_90a .address_size 64 .global .align 16 .b32 table[64]; \
         .const .align 16 .b32 weights[64]; .shared .align 16 .b32 tile[64];\n.entry k(.param .u64 argument) {{ \
         .reg .pred %p<10>; .reg .b8 %c<10>; .reg .b16 %h<10>; .reg .b32 %r<10>; .reg .b64 %d<10>; .reg .b128 %q<10>; \
         {}.local .align 16 .b32 stack[8]; mov.u32 %u32, %tid.x; \
         ld.param.u64 %u64, [argument];\n{}\n{instruction};\n{instruction};\n{instruction};\ndone: ret; }}",
        String::from_iter(typed.map(|ty| format!(".reg .{ty} %{ty}; "))),
        String::from_iter((0..10).map(defined))
    )
}

/// Real compilers' PTX and a kernel for each kind of instruction, as lines that each hold something.
pub fn all() -> Vec<Vec<String>> {
    let compile = |(file, entry, flag)| {
        format!(
            r#"test("{file} {flag}", || {{
                let options = #{{ workgroup: 32, defines: #{{ FAULTY: 0 }}, flags: ["{flag}"] }};
                let k = cuda("{ROOT}/tests/foreign/twins/{file}.cu", "{entry}", options, || {{
                    input("x", I32, 1); output("out", I32, 1);
                }});
                save(k.ptx_text().bytes(), "{file}{flag}.npy");
                assert(lint(k).valid);
            }});"#
        )
    };
    let files = [
        ("workgroup", "tree_sum", "-lineinfo"),
        ("memory", "tables", "-lineinfo"),
        ("memory", "tables", "-G"),
        ("grid", "spin_lock", "-lineinfo"),
        ("groups", "tiles", "-lineinfo"),
        ("floats", "atomic_sums", "-lineinfo"),
    ];
    let project = Project::of(&String::from_iter(files.map(compile)));
    project.run(&["run", "--timeout", "200"]).exits(0);
    let from_nvrtc = files.map(|(file, _, flag)| {
        let array = fs::read(project.path(&format!("scripts/{file}{flag}.npy"))).unwrap();
        String::from_utf8(npyz::NpyFile::new(&array[..]).unwrap().into_vec().unwrap()).unwrap()
    });
    let recorded = fs::read_dir(format!("{ROOT}/tests/foreign/triton/recorded")).unwrap();
    let mut recorded = Vec::from_iter(recorded.map(|entry| entry.unwrap().path()));
    recorded.retain(|path| path.extension().is_some_and(|extension| extension == "ptx"));
    recorded.sort();
    let texts = from_nvrtc.into_iter().chain(recorded.iter().map(|path| fs::read_to_string(path).unwrap()));
    let texts = texts.chain([include_str!("../lint/unusual.ptx").into()]).chain(instructions().map(kernel_around));
    let matters = |line: &&str| !(line.is_empty() || line.starts_with("//") || line.starts_with(".loc\t"));
    let lines = |text: String| {
        let code = text.split("\t.section").next().unwrap();
        code.lines().map(str::trim).filter(matters).map(String::from).collect()
    };
    texts.map(lines).collect()
}

#[test]
fn the_emulator_calls_no_valid_instruction_invalid() {
    let (project, mut suite) = (Project::new(&[]), String::new());
    for (index, instruction) in instructions().enumerate() {
        project.write(&format!("scripts/{index}.ptx"), kernel_around(instruction));
        suite += &format!(
            r#"test({instruction:?}, || {{
                let k = ptx("{index}.ptx", "k", #{{ workgroup: 32 }}, || {{ inout("x", U32, 1024); }});
                dispatch(launch(k, #{{ x: zeros(U32, 1024) }}, #{{ grid: 1 }}), "emulator");
                assert(lint(k).valid);
            }});"#
        );
    }
    project.write("scripts/a.rhai", suite);
    let report = project.run(&["run", "--timeout", "5"]);
    assert_eq!(report.all("test").len(), instructions().count(), "{}", report.text);
    let ended_in = |kind: &str| {
        let tests = report.all("test").into_iter().filter(|test| test["findings"][0]["kind"] == kind);
        Vec::from_iter(tests.map(|test| format!("{}: {}", test["name"], test["findings"][0]["message"])))
    };
    println!("{}", ended_in("unsupported").join("\n"));
    assert_eq!([ended_in("invalid-ptx"), ended_in("script")].concat().join("\n"), "");
}
