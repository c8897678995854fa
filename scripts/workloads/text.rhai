// Searching, decoding and hashing, against published answers and plain Rhai.
import "std/text" as text;

fn random_text(letters, length) {
    random(U32, length, 0, letters.len()).to_array().reduce(|all, at| all + letters[at], "")
}

test("published checksums", || {
    check(text::crc32(["", "123456789"]), #{ expect: #{ out: [0, 0xcbf43926] } });
    check(text::fnv1a(["", "a", "foobar"]), #{ expect: #{ out: [0x811c9dc5, 0xe40c292c, 0xbf9cf968] } });
    check(text::adler32(["", "Wikipedia"]), #{ expect: #{ out: [1, 0x11e60398] } });
});

/// The remainder of a long division over single bits, most significant first, as CRC-32 is defined.
fn crc_by_division(source) {
    let rest = 0xffffffff;
    for byte in bytes(source) {
        for bit in 0..8 {
            let divides = rest.get_bit(31) != byte.get_bit(bit);
            rest = (2 * rest) % (1 << 32);
            if divides { rest ^= 0x04c11db7; }
        }
    }
    let mirrored = 0;
    for bit in 0..32 { mirrored.set_bit(bit, !rest.get_bit(31 - bit)); }
    mirrored
}

fn adler_by_formula(source) {
    let all = bytes(source);
    let weighted = all.len();
    for (byte, at) in all { weighted += byte * (all.len() - at); }
    weighted % 65521 * 65536 + (1 + all.sum()) % 65521
}

fn fnv_in_rhai(source) {
    bytes(source).to_array().reduce(|hash, byte| (hash ^ byte) * 16777619 % (1 << 32), 2166136261)
}

matrix("hashes of many strings", #{ count: [1, 65] }, |c| {
    // The first is long enough for both of Adler's sums to wrap.
    let texts = ([300] + random(U32, c.count - 1, 0, 9).to_array()).map(|length| random_text("az~é€😀", length));
    check(text::crc32(texts), #{ expect: #{ out: texts.map(|one| crc_by_division(one)) } });
    check(text::fnv1a(texts), #{ expect: #{ out: texts.map(|one| fnv_in_rhai(one)) } });
    check(text::adler32(texts), #{ expect: #{ out: texts.map(|one| adler_by_formula(one)) } });
    check(text::count_characters(texts), #{ expect: #{ out: texts.map(|one| one.len()) } });
});

matrix("find all", #{ n: [0, 2, 33, 700], needle: ["a", "aba", "bbaab"] }, |c| {
    let source = if c.n == 0 { "" } else { c.needle + random_text("ab", c.n) + c.needle };
    let starts = iota(U32, source.len()).to_array().filter(|at| source.sub_string(at, c.needle.len()) == c.needle);
    check(text::find_all(source, c.needle), #{ expect: #{ out: pack_nodes(starts, source.len()) } });
});

matrix("hex decode", #{ n: [1, 3, 257] }, |c| {
    let digits = random_text("0123456789abcdefABCDEF", 2 * c.n);
    let want = tabulate(U8, c.n, |i| parse_int(digits.sub_string(2 * i, 2), 16));
    check(text::hex_decode(digits), #{ expect: #{ out: want } });
});

matrix("hex decode refuses the neighbours of its digits", #{ digits: ["0/", ":0", "@0", "0G", "`0", "0g"] }, |c| {
    expect_finding("assertion", || check(text::hex_decode(c.digits)));
});

matrix("hash set", #{ keys: [1, 65, 900], spare: [0, 50] }, |c| {
    let keys = random(U32, c.keys, 1, 300);
    let distinct = keys.sorted().to_array();
    distinct.dedup();
    let table = concat([tensor(U32, distinct), zeros(U32, c.spare)]);
    let want = #{ table: table, distinct: [distinct.len()] };
    check(text::hash_set(keys, table.len()), #{ expect: want, unordered: ["table"] });
});

test("a full hash set fails its assertion", || {
    let finding = expect_finding("assertion", || check(text::hash_set(tensor(U32, [1, 2, 3]), 2)));
    assert(finding.message.contains("the table is full"), finding.message);
});
