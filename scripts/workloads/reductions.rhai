// Reductions and scans, up to sizes at which every stage takes more than one round.
import "std/block" as block;
import "std/reduce" as reduce;
const SIZES = [1, 33, 256, 257, 8200, 8500];
const FOLDS = #{
    add: #{ identity: 0, plain: |a, b| (a + b) % (1 << 32) },
    mul: #{ identity: 1, plain: |a, b| wrapping_mul(a, b) & 0xffffffff },
    min: #{ identity: 0xffffffff, plain: |a, b| if a < b { a } else { b } },
    max: #{ identity: 0, plain: |a, b| if a > b { a } else { b } },
    xor: #{ identity: 0, plain: |a, b| a ^ b },
};

matrix("total", #{ op: FOLDS.keys(), n: [0, 1, 257, 8500] }, |c| {
    // Odd numbers, or a product would soon be 0.
    let x = check(elementwise(|v| v | 1, [random(U32, c.n, 0, 1 << 32)])).out;
    let fold = FOLDS[c.op];
    let want = x.to_array().reduce(fold.plain, fold.identity);
    check(reduce::total(c.op, x, fold.identity), #{ expect: #{ out: [want] } });
});

matrix("any and all see a single element", #{ at: [0, 31, 255, 256, 599] }, |c| {
    let only = iota(I64, 600) == c.at;
    check(reduce::total("or", only, false), #{ expect: #{ out: [true] } });
    check(reduce::total("and", only.map(BOOL, |v| !v), true), #{ expect: #{ out: [false] } });
    check(reduce::total("or", zeros(BOOL, 600), false), #{ expect: #{ out: [false] } });
    check(reduce::total("and", full(BOOL, 600, true), true), #{ expect: #{ out: [true] } });
});

matrix("a sum of floats", #{ n: SIZES }, |c| {
    let x = random(F32, c.n, 0.5, 1.0);
    // A term meets at most 2 + 5 + 7 additions in one stage and 1 + 5 in the next, and each costs 2^-24 of it.
    check(reduce::total("add", x, 0), #{ expect: #{ out: [x.sum()] }, rel: 21.0 * 2.0 ** -24 });
});

// The elements are small whole numbers, so the float sums are exact too.
matrix("inclusive scan", #{ n: SIZES, type: [I32, U64, F32] }, |c| {
    let x = random(U8, c.n, 1, 100).cast(c.type);
    let sum = 0;
    let want = x.map(c.type, |v| { sum += v; sum });
    check(reduce::inclusive_scan(x), #{ expect: #{ out: want } });
});

matrix("a workgroup's sums, again and again", #{ size: [1, 33, 95, 1024] }, |c| {
    let run = elementwise(|i| {
        let sum = u32(0);
        each(1..3, |round| { sum += block::combine("add", round * i) + block::running_sum(round).through; });
        each(1..3, |round| { sum += block::combine("max", round * i); });
        each(1..3, |round| { sum += block::running_sum(round).total; });
        sum
    }, [iota(U32, c.size)], #{ workgroup: c.size });
    let common = c.size * (c.size - 1) / 2 + (c.size - 1) + c.size;
    check(run, #{ expect: #{ out: tabulate(U32, c.size, |i| 3 * (common + i + 1)) } });
});

test("segment sums", || {
    let offsets = [3, 3, 4, 67, 131, 196, 196, 500];
    let x = random(I32, 505, -1000, 1000);
    let want = tabulate(I32, 7, |s| x[offsets[s]..offsets[s + 1]].sum());
    check(reduce::segment_sums(x, tensor(U32, offsets)), #{ expect: #{ out: want } });
});

matrix("histogram", #{ n: [1, 129, 3000], bins: [1, 7, 300] }, |c| {
    let x = random(I32, c.n, -2, c.bins + 2);
    let want = zeros(U32, c.bins).to_array();
    for v in x { if v in 0..c.bins { want[v] += 1; } }
    check(reduce::histogram(x, c.bins), #{ expect: #{ out: want } });
});
