//! Large suites keep within the limits, which a cost that grew with the square of their size would pass many times over.
//! What keeps them so must change nothing else.

use crate::common::{Project, holds};

#[test]
fn tests_share_a_captured_table_only_if_nothing_can_change_it() {
    let changes = [
        "table.push(1)",
        "table[0].n = 5",
        "table[0].n += 5",
        "table[0].list.push(1)",
        "push(table, 1)",
        "table = []",
        "table += [1]",
        "for i in 0..1 { table[i].list[0] = 9; }",
        "let change = || table.clear(); change.call()",
        "let give = || table; give.call().clear()",
        "let nested = || { let inner = || table[0].n = 5; inner.call() }; nested.call()",
        "loop { break table.pop(); }",
        "if table.len() > 0 { [0].map(|it| table.pop()); }",
        "let row = table.get(0); table[0].n = row.n + 1",
    ];
    let suite = |change| {
        format!(
            "let table = [#{{ n: 0, list: [0] }}];
            matrix(\"t\", #{{ round: 0..2 }}, |c| {{
                assert(table.len() == 1 && table[0].n == 0 && table[0].list == [0]);
                {change};
            }});"
        )
    };
    let project = Project::new(&[]);
    changes.iter().enumerate().for_each(|(index, it)| project.write(&format!("scripts/{index}.rhai"), suite(it)));
    project.write(
        "scripts/later.rhai",
        r#"let table = [1];
        test("before", || assert_eq(table.len(), 1));
        table.push(2);
        for count in 2..4 { test(`during ${count}`, || assert_eq(table.len(), count)); table.push(0); }
        table = [1];
        test("after", || assert_eq(table.len(), 1));
        let rows = [0];
        let grow = || rows.push(0);
        matrix("helper", #{ round: 0..2 }, |c| { grow.call(); assert_eq(rows.len(), 2); });
        let object = #{ n: 0, get: || { this.n += 1; this.n } };
        matrix("method", #{ round: 0..2 }, |c| assert_eq(object.get(), 1));
        let count = 0;
        let counters = [|| { count += 1; count }];
        matrix("closures", #{ round: 0..2 }, |c| { for it in counters { assert_eq(it.call(), 1); } });"#,
    );
    let late_changes = [
        ("", "let last = loop { break table.pop(); };"),
        ("let grow = call(|list| { || list.push(2) }, table);", "grow.call();"),
        ("let grow = curry(|list| list.push(2), table);", "grow.call();"),
    ];
    for (index, (alias, change)) in late_changes.iter().enumerate() {
        let suite = format!(
            "let table = [1]; let size = || table.len(); {alias}\n table[0] = 1;
            matrix(\"t\", #{{ round: 0..2 }}, |c| assert_eq(table.len(), 1));\n {change}"
        );
        project.write(&format!("scripts/late{index}.rhai"), suite);
    }
    let report = project.run(&["run", "--paths", "emulator", "--jobs", "1"]).exits(0);
    assert_eq!(report.summary()["passed"], 2 * (changes.len() + late_changes.len()) + 10);
}

#[test]
fn tests_that_only_read_a_table_hold_it_once() {
    for read in ["rows[i].n", "rows.get(i).n", "at.call(i).n", "names[`${i}`]"] {
        let project = Project::of(&format!(
            "let rows = []; let names = #{{}};
            for i in 0..3000 {{ rows.push(#{{ n: i, twice: |x| 2 * x }}); names[`${{i}}`] = i; }}
            let at = |i| rows[i];
            for i in 0..names.keys().len() {{ test(`${{i}}`, || assert_eq({read}, i)); }}"
        ));
        project.exits(0, "run --paths emulator --limit memory=150MiB");
    }
}

#[test]
fn a_file_of_very_many_tests_loads() {
    let suite = String::from_iter((0..60_000).map(|n| format!("test(\"{n}\", || assert({n} < 59999));\n")));
    holds(&Project::of(&suite).exits(1, "run --filter 59999"), &["a.rhai:60000"]);
}

#[test]
#[ignore = "slow"]
fn slow_very_many_workgroups_can_take_locks() {
    let suite = format!("const GRID = 70000;\n{}", include_str!("locks.rhai"));
    Project::of(&suite).exits(0, "run --paths emulator");
}

#[test]
fn many_checks_keep_few_kernels_but_emit_has_all() {
    let project = Project::of(r#"test("t", || for i in 0..4000 { check(elementwise(|a| a + i, [iota(U32, 64)])); });"#);
    project.run(&["run", "--paths", "emulator", "--limit", "memory=80MiB"]).exits(0);
    project.write("scripts/a.rhai", project.read("scripts/a.rhai").replace("4000", "20"));
    assert_eq!(project.exits(0, "emit --as ptx").matches(".entry").count(), 20);
}

#[test]
fn a_register_that_one_path_leaves_unwritten_is_not_hoisted() {
    let kernel = |skipped| {
        format!(
            ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k(.param .u64 out) {{
            .reg .pred %p; .reg .b32 %r<2>; .reg .b64 %rd;
            ld.param.u64 %rd, [out]; mov.u32 %r0, %tid.x; setp.eq.u32 %p, %r0, {skipped}; @%p bra after;
            add.u32 %r1, %r0, 7;
            after: st.global.u32 [%rd], %r1; ret; }}"
        )
    };
    let project = Project::of(
        r#"fn run(file) { launch(ptx(file, "k", #{ workgroup: 1 }, || output("out", U32, 1))) }
        test("unwritten", || expect_finding("uninitialized", || sanitize(run("0.ptx"))));
        test("written", || check(run("1.ptx"), #{ expect: #{ out: [7] } }));"#,
    );
    [0, 1].into_iter().for_each(|skipped| project.write(&format!("scripts/{skipped}.ptx"), kernel(skipped)));
    assert_eq!(project.run(&["run", "--paths", "emulator"]).exits(0).summary()["passed"], 2);
}
