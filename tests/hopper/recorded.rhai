// These state no answers. `h100.golden.jsonl` has what a GPU gave, and the emulator is held to its bits.

fn run(name, given, options) {
    launch(cuda("recorded.cu", name, #{ arch: "sm_90a" }), given, #{ grid: 1, workgroup: 32 } + options)
}
fn hold(run) { hold(run, #{}) }
fn hold(run, options) {
    sanitize(run, options);
    check(run, options);
}
fn field(map, name, usual) { if name in map { map[name] } else { usual } }
fn product(extents) { extents.reduce(|all, it| all * it, 1) }
fn size_of(ty) { zeros(ty, 1).view(U8).len() }

// Every bit pattern, so NaNs and subnormals too.
fn noise(ty, shape, seed) {
    let len = product(shape) * size_of(ty);
    tabulate(U8, len, |i| (i + seed) * (i + 77) % 1000003 * 2654435761 / 8192 % 256).view(ty).reshape(shape)
}

fn copy(c) {
    let at = c.at;
    at.reverse();
    #{ axes: at.len(), at: at, is_im2col: "pixels" in c.map, offsets: field(c, "offsets", []), start: field(c, "start", 0) }
}

fn box_bytes(c) {
    let rows = field(c.map, "pixels", 1);
    for (extent, axis) in c.map.box {
        let step = field(c.map, "steps", [1, 1, 1, 1, 1])[axis];
        rows *= if "pixels" in c.map { extent } else { (extent + step - 1) / step };
    }
    rows * size_of(c.ty)
}

fn load_box(kernel, c) {
    let map = tensor_map(noise(c.ty, c.shape, 0), c.map);
    hold(run(kernel, #{ map: map, c: copy(c), bytes: box_bytes(c), out: empty(U8, 8192) }, #{}));
}

fn store_box(c, how) {
    let tensor = tensor_map(noise(c.ty, c.shape, 0).view(U8), #{ shape: c.shape, type: c.ty.to_string().to_lower() } + c.map);
    hold(run("store_box", #{ tensor: tensor, c: copy(c), how: how, "in": noise(U8, [8192], 5) }, #{}));
}

let boxes = [
    #{ name: "1d", ty: F32, shape: [48], map: #{ shape: [37], box: [32] }, at: [8] },
    #{ name: "2d", ty: F16, shape: [9, 40], map: #{ box: [6, 24] }, at: [5, 24] },
    #{ name: "3d", ty: U8, shape: [3, 4, 48], map: #{ box: [2, 3, 32] }, at: [2, 2, 32] },
    #{ name: "4d", ty: F64, shape: [3, 2, 5, 6], map: #{ box: [2, 2, 3, 4] }, at: [1, 1, 3, 4] },
    #{ name: "5d", ty: I32, shape: [3, 2, 3, 4, 8], map: #{ box: [2, 2, 2, 3, 4] }, at: [2, 0, 1, 2, 4] },
    #{ name: "a row that ends within 16 bytes", ty: F16, shape: [6, 24], map: #{ shape: [6, 19], strides: [24, 1], box: [4, 16] }, at: [1, 8] },
    #{ name: "steps", ty: F32, shape: [7, 20, 8], map: #{ box: [5, 10, 8], steps: [2, 3, 1] }, at: [3, 12, 0] },
    #{ name: "all outside", ty: F32, shape: [4, 8], map: #{ box: [4, 8] }, at: [4, 0] },
    #{ name: "tf32", ty: F32, shape: [32, 64], map: #{ box: [32, 64], type: "tf32" }, at: [0, 0] },
    #{ name: "tf32.ftz", ty: F32, shape: [32, 64], map: #{ box: [32, 64], type: "tf32.ftz" }, at: [0, 0] },
    #{ name: "f32.ftz", ty: F32, shape: [32, 64], map: #{ box: [32, 64], type: "f32.ftz" }, at: [0, 0] },
    #{ name: "im2col 3d", ty: F16, shape: [3, 7, 16], map: #{ box: [8], pixels: 20 }, at: [0, 3, 8] },
    #{ name: "im2col 4d", ty: F16, shape: [2, 4, 5, 32], map: #{ box: [32], pixels: 32, swizzle: 64 }, at: [0, 1, 2, 0] },
    #{ name: "im2col 5d", ty: F32, shape: [2, 3, 2, 3, 4], map: #{ box: [4], pixels: 30 }, at: [0, 1, 1, 2, 0] },
];
for swizzle in [32, 64, 128] {
    for start in [0, 128, 384] {
        let map = #{ box: [19, swizzle / 2], swizzle: swizzle };
        boxes.push(#{ name: `swizzle ${swizzle} at ${start}`, ty: BF16, shape: [17, 80], map: map, at: [1, 24], start: start });
    }
    for row in [16, 32, 48].filter(|row| row < swizzle) {
        let map = #{ box: [19, row], swizzle: swizzle };
        boxes.push(#{ name: `swizzle ${swizzle}, rows of ${row}`, ty: U8, shape: [24, 80], map: map, at: [1, 16] });
    }
}
matrix("store", #{ box: boxes }, |c| store_box(c.box, "plain"));

for ty in [F16, BF16, F32, F64] {
    boxes.push(#{ name: `NaN around ${ty}`, ty: ty, shape: [3, 8], map: #{ box: [6, 24], fill: "nan" }, at: [-1, -8] });
}
boxes += [
    #{ name: "NaN around tf32", ty: F32, shape: [3, 8], map: #{ box: [6, 24], fill: "nan", type: "tf32" }, at: [-1, -8] },
    #{ name: "rows that overlap", ty: U8, shape: [256], map: #{ shape: [9, 64], strides: [16, 1], box: [9, 64] }, at: [0, 0] },
    #{ name: "im2col padded", ty: F16, shape: [2, 4, 5, 16], at: [0, -1, 2, 8], offsets: [2, 1],
       map: #{ box: [16], pixels: 64, lower: [-1, -2], upper: [-1, 0] } },
    #{ name: "im2col with steps", ty: F16, shape: [3, 7, 8, 8], at: [0, 1, 3, 0], offsets: [1, 1],
       map: #{ box: [8], pixels: 48, lower: [-1, -1], upper: [-1, -1], steps: [1, 2, 2, 1] } },
    #{ name: "im2col 5d padded", ty: F32, shape: [2, 3, 4, 3, 4], at: [0, 0, 1, -1, 0], offsets: [1, 0, 2],
       map: #{ box: [4], pixels: 90, lower: [-1, 1, -1], upper: [-2, 0, 1], steps: [1, 1, 1, 3, 1], fill: "nan" } },
];
matrix("load", #{ box: boxes }, |c| load_box("load_box", c.box));
test("a map in global memory", || load_box("load_through_pointer", boxes[1]));

fn reduce(ty, how, more) { store_box(#{ ty: ty, shape: [30, 32], map: #{ box: [32, 32] } + more, at: [0, 0] }, how) }
matrix("add", #{ ty: [U32, I32, U64, F16, BF16, F32, F64] }, |c| reduce(c.ty, "add", #{}));
test("add to a row that ends within 16 bytes", || reduce(U32, "add", #{ shape: [30, 29], strides: [32, 1] }));
matrix("add f32", #{ type: ["f32.ftz", "tf32", "tf32.ftz"] }, |c| reduce(F32, "add", c));
matrix("extreme", #{ ty: [U32, I32, U64, I64, F16, BF16], how: ["least", "most"] }, |c| reduce(c.ty, c.how, #{}));
matrix("count", #{ how: ["inc", "dec"] }, |c| reduce(U32, c.how, #{}));
matrix("bits", #{ ty: [U32, I32, U64], how: ["both", "either", "differ"] }, |c| reduce(c.ty, c.how, #{}));

matrix("replace", #{ from_zeros: [false, true] }, |c| hold(run("replace_fields", #{
    like: tensor_map(zeros(F32, [2, 2, 4]), #{ box: [1, 1, 4] }), from_zeros: c.from_zeros, x: noise(I16, [512], 0),
    made: zeros(U8, 128), c: #{ axes: 2, at: [16, 1] }, out: empty(U8, 8192),
}, #{}), #{ scratch: ["made"] }));

matrix("registers", #{ cluster: [[], [1, 1, 1], [2, 1, 1], [2, 3, 2], [4, 1, 4]] }, |c| {
    let options = #{ grid: [4, 3, 4], workgroup: 1 } + if c.cluster.is_empty() { #{} } else { c };
    hold(run("cluster_registers", #{ out: empty(U32, 48 * 19) }, options));
});
test("addresses", || hold(run("shared_addresses", #{ out: empty(U32, 4) }, #{ workgroup: 1, shared_bytes: 64 })));
test("bytes", || hold(run("count_bytes", #{ out: empty(U32, 11) }, #{ workgroup: 1 })));
test("peers", || hold(run("write_to_peer", #{ "in": noise(U32, [256, 84], 0), out: empty(U32, 256 * 80) }, #{ grid: 8, cluster: 4 })));

// The points run from well before the image to well after it. Half of them are multiples of 1/16.
fn read_texture(ty, shape, options) {
    let extent = if field(options, "normalized", false) { 1.0 } else { 7.0 };
    let point = |i| (i * i * 7919 % 1009) / if i % 8 < 4 { 336.3 } else { 336.0 } - 1.0;
    let points = tabulate(F32, 1024, |i| if i % 8 < 4 { point.call(i) * extent } else { floor(point.call(i) * extent * 16.0) / 16.0 });
    let channels = field(options, "channels", 1);
    let axes = if "address" in options { shape.len() - min(channels - 1, 1) } else { 0 };
    let texels = if ty == F32 || ty == F16 { (noise(I16, shape, 0).cast(F32) / 97.0).cast(ty) } else { noise(ty, shape, 0) };
    hold(run("read_texture", #{
        image: texture(texels, options), axes: axes, as_floats: ty == F32 || ty == F16 || "read" in options,
        points: if axes == 0 { (points * 2.0).cast(I32).view(U32) } else { points.view(U32) }, out: empty(U32, 1024),
    }, #{ workgroup: 256 }));
}

matrix("fetch", #{ ty: [U8, I8, U16, I16, I32, F16, F32], channels: [1, 2, 4] }, |c| {
    read_texture(c.ty, if c.channels > 1 { [19, c.channels] } else { [19] }, #{ channels: c.channels })
});
let sampling = #{ shape: [[7], [5, 7], [3, 4, 7]], filter: ["point", "linear"], normalized: [false, true], address: ["clamp", "border", "wrap", "mirror"] };
let is_sampled = |c| (c.normalized || c.address in ["clamp", "border"]) && (c.filter == "point" || c.shape.len() < 3);
matrix("sample", sampling, #{ only: is_sampled }, |c| read_texture(F32, c.shape, c));
matrix("fractions", #{ ty: [U8, I8, U16, I16], filter: ["point", "linear"] }, #{ only: |c| c.ty != I8 || c.filter == "point" }, |c| {
    read_texture(c.ty, [5, 7, 4], #{ channels: 4, address: "clamp", read: "fraction", filter: c.filter })
});
matrix("channels", #{ ty: [F16, I16], channels: [2, 4] }, |c| read_texture(c.ty, [5, 7, c.channels], #{ channels: c.channels, address: "border" }));

test("surfaces", || hold(run("reach_surface", #{
    from: surface(noise(U32, [5, 6, 2], 0), #{ channels: 2 }), to: surface(noise(U32, [3, 3, 6], 9)),
    points: tabulate(I32, 256, |i| i * i % 11 - 2), out: empty(U32, 512),
}, #{ workgroup: 128 })));
