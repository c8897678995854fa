//! The two steps of the resident sequences for each type, and both together in plain Rhai.

/// The kernel from `input` to `tmp`, and the one from `tmp` to `out`.
fn kernels(type, n) {
    let step = |from, to, element| kernel("step", #{ workgroup: 128 }, || {
        let source = input(from, type, n);
        let target = output(to, type, n);
        when(gid() < n, || { target[gid()] = element.call(source[gid()]); });
    });
    let elements = switch `${type}` {
        "U32" => [|x| ((x + 7) * 3) ^ 0xa5a55a5a, |y| reverse_bits(y >> (gid() + 33))],
        "BOOL" => [|x| !x, |y| select(gid() % 2 == 0, y, !y)],
        "F32" => [|x| fma(x, 0.5, 1.25), |y| sqrt(abs(y))],
    };
    [step.call("input", "tmp", elements[0]), step.call("tmp", "out", elements[1])]
}

fn mirrored(word) { let out = 0; for bit in 0..32 { out = 2 * out + ((word >> bit) & 1); } out }

fn oracle(x) {
    tabulate(x.element_type(), x.len(), switch `${x.element_type()}` {
        "U32" => |i| mirrored(((((x[i] + 7) * 3) ^ 0xa5a55a5a) & 0xffffffff) >> ((i + 1) % 32)),
        "BOOL" => |i| x[i] == (i % 2 == 1),
        "F32" => |i| sqrt(abs(x[i] / 2.0 + 1.25)),
    })
}
