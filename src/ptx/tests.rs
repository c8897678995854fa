//! From text to the typed module, and back.

use super::{
    Module, Operand, Symbol,
    isa::{Effect, Family, Modifier, Opcode, Special, Type},
    module::Datum,
    parse,
    syntax::{self, Literal},
    validate,
};
use crate::base::Source;

const HEADER: &str = ".version 8.0\n.target sm_90\n.address_size 64\n";

fn parsed(items: &str) -> Result<syntax::Module, crate::finding::Finding> {
    parse(&Source::new("k.ptx", format!("{HEADER}{items}")))
}

fn module(items: &str) -> Module {
    validate(&parsed(items).unwrap(), &|_, _| None).unwrap()
}

/// A module whose one kernel has this body, and some registers of each type.
pub(super) fn kernel(body: &str) -> Module {
    module(&format!(".entry k(.param .u64 p) {{ .reg .b32 %r<8>; .reg .b64 %rd<8>; .reg .pred %p<4>;\n{body} }}"))
}

#[test]
fn constants_are_evaluated_as_in_c() {
    let cases = [
        ("1 + 2 * 3", Literal::Int(7)),
        ("(1 << 4) | 0b11", Literal::Int(19)),
        ("-1 > 0U", Literal::Int(1)),
        ("010 + WARP_SZ", Literal::Int(40)),
        ("0f3F800000", Literal::Single(0x3f80_0000)),
        ("1.5e1", Literal::Double(15f64.to_bits())),
    ];
    for (text, want) in cases {
        let syntax = parsed(&format!(".entry k() {{ mov.b32 r, {text}; }}")).unwrap();
        assert_eq!(syntax.instructions().next().unwrap().operands[1], syntax::Operand::Number(want), "{text}");
    }
}

#[test]
fn a_syntax_error_is_at_its_line() {
    let cases = [
        (".entry k() {\nbar.sync 0\nret; }", 5, "has no `;`"),
        (".entry k() {\n/* open", 5, "never ends"),
        ("\n.global .b33 x;", 5, "is not a type"),
        (&format!(".entry k() {}", "{".repeat(999)), 4, "nested more than"),
    ];
    for (text, line, says) in cases {
        let error = parsed(text).unwrap_err();
        assert!(error.at.as_ref().unwrap().line == line && error.to_string().contains(says), "{error:?}");
    }
}

#[test]
fn inlined_code_keeps_each_place_that_it_was_inlined_at() {
    let text = ".entry k() { .loc 1 10 1\n.loc 2 20 2, function_name f, inlined_at 1 10 1\n\
                .loc 3 30 3, function_name g, inlined_at 2 20 2\nret; }";
    let syntax = parsed(text).unwrap();
    assert_eq!(Vec::from_iter(syntax.instructions().next().unwrap().origins.iter().map(|it| it.line)), [30, 20, 10]);
}

#[test]
fn an_instruction_has_its_rows_effect_and_operand_types() {
    let module = kernel("@!%p1 mad.wide.s32 %rd0, %r1, 3, %rd2; mov.u32 %r0, %tid.y; st.global.u32 [%rd0], %r0;");
    let [mad, mov, store] = Vec::from_iter(module.instructions())[..] else { panic!("there are three") };
    assert_eq!((mad.opcode, &mad.modifiers[..]), (Opcode::Mad, &[Modifier::Wide, Modifier::S32][..]));
    assert_eq!(mad.operand_types[..], [Type::S64, Type::S32, Type::S32, Type::S64]);
    assert_eq!([mad.effect, mov.effect, store.effect], [Effect::Compute(Family::Integer), Effect::Move, Effect::Store]);
    let special = mov.operands[1].name().unwrap();
    assert_eq!((special.symbol, special.element), (Symbol::Special(Special::Tid), Some(1)));
}

#[test]
fn a_name_is_resolved_in_its_own_block() {
    let module = kernel("mov.b32 %r1, 0; { .reg .b32 %r1; mov.b32 %r1, 1; } mov.b32 %r1, 2;");
    let targets = Vec::from_iter(module.instructions().map(|it| it.operands[0].name().unwrap().symbol));
    assert!(targets[0] == targets[2] && targets[0] != targets[1]);
    assert!(matches!(module.instructions().next().unwrap().operands[1], Operand::Number(Literal::Int(0))));
}

#[test]
fn an_initializer_is_laid_out_with_its_gaps() {
    let module = module(".global .u16 t[][3] = {{1}, {2, 3}}; .entry k() { ret; }");
    let table = &module.variables[0];
    assert!(table.initial.iter().all(|(_, datum)| matches!(datum, Datum::Number(_))));
    assert_eq!((table.bytes(), Vec::from_iter(table.initial.iter().map(|(offset, _)| *offset))), (12, vec![0, 6, 8]));
}

#[test]
fn an_edit_replaces_just_its_instruction_and_keeps_every_line() {
    let module = kernel("A: @%p0 add.u32 %r0, // one\n %r1, 2*2; ld.global.v2.u32 {%r0, _}, [%rd1+-8];\nret;");
    let rewritten = module.edited(module.instructions().map(|it| (it.span.clone(), module.draft(it).to_string())));
    let body = "A: @%p0 add.u32 %r0, %r1, 4;\n ld.global.v2.u32 {%r0, _}, [%rd1+-8];\nret ; }";
    assert!(rewritten.ends_with(body), "{rewritten}");
}

#[test]
fn only_the_functions_that_a_kernel_reaches_are_kept() {
    let mut syntax =
        parsed(".func f() { ret; }\n.func g() { ret; }\n.entry a() { call f; }\n.entry b() { call g; }").unwrap();
    syntax.keep_only("b");
    let text = validate(&syntax, &|_, _| None).unwrap().text();
    assert_eq!(text, format!("{HEADER}\n.func g() {{ ret; }}\n\n.entry b() {{ call g; }}"));
}
