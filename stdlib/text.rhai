//! Searching, decoding and hashing text, which the kernels read as bytes packed four to a word.
import "std/bitset" as bitset;
import "std/block" as block;

/// In a kernel: byte `at` of the u32 buffer `words`, as a u32.
fn byte_at(words, at) { // -> Value
    (words[at / 4] >> (8 * (at % 4))) & 255
}

/// A launch whose `out` is the set of byte offsets where `needle` starts in `source`. Both are strings.
fn find_all(source, needle) { // -> Launch
    let n = bytes(source).len();
    let wanted = bytes(needle);
    let k = kernel("find_all", #{ workgroup: 256 }, || {
        let words = input("text", U32, pack_bytes(source).len());
        let out = inout("out", U32, bitset::words(n));
        block::for_each(max(0, n + 1 - max(1, wanted.len())), |start| {
            let matches = bool(true);
            for (byte, at) in wanted { matches &= byte_at(words, start + at) == byte; }
            when(matches, || { bitset::insert(out, start); });
        });
    });
    launch(k, #{ text: pack_bytes(source), out: zeros(U32, bitset::words(n)) }, #{ grid: block::groups(n, 256) })
}

/// A launch that reads the string `digits` as hexadecimal, two digits to each u8 of `out`. Any other character fails
/// an assertion in the kernel.
fn hex_decode(digits) { // -> Launch
    let n = bytes(digits).len();
    if n % 2 == 1 { throw "hexadecimal text needs two digits for each byte"; }
    let k = kernel("hex_decode", #{ workgroup: 256 }, || {
        let words = input("text", U32, pack_bytes(digits).len());
        let out = output("out", U8, n / 2);
        let digit = |at| {
            let decimal = byte_at(words, at) - '0'.to_int();
            let letter = (byte_at(words, at) | 0x20) - 'a'.to_int();
            assert(decimal < 10 | letter < 6, "this is not a hexadecimal digit");
            select(decimal < 10, decimal, letter + 10)
        };
        block::for_each(n / 2, |i| { out[i] = cast(16 * digit.call(2 * i) + digit.call(2 * i + 1), U8); });
    });
    launch(k, #{ text: pack_bytes(digits) })
}

/// A launch whose `out` is the 32-bit FNV-1a hash of each string in the array `texts`.
fn fnv1a(texts) { // -> Launch
    fold_bytes("fnv1a", texts, 0x811c9dc5, 0, |hash, byte| (hash ^ byte) * 0x01000193)
}

/// A launch whose `out` is the CRC-32 of each string in the array `texts`, as in zip and PNG.
fn crc32(texts) { // -> Launch
    fold_bytes("crc32", texts, 0xffffffff, 0xffffffff, |crc, byte| {
        crc ^= byte;
        for _bit in 0..8 { crc = (crc >> 1) ^ ((crc & 1) * 0xedb88320); }
        crc
    })
}

/// A launch whose `out` is the Adler-32 checksum of each string in the array `texts`.
fn adler32(texts) { // -> Launch
    fold_bytes("adler32", texts, 1, 0, |sums, byte| {
        let low = ((sums & 0xffff) + byte) % 65521;
        ((((sums >> 16) + low) % 65521) << 16) | low
    })
}

/// A launch whose `out` is the number of characters in each UTF-8 string of the array `texts`.
fn count_characters(texts) { // -> Launch
    fold_bytes("count_characters", texts, 0, 0, |count, byte| count + cast((byte & 0xc0) != 0x80, U32))
}

private fn fold_bytes(name, texts, start, flip, absorb) {
    let joined = "";
    let offsets = [0];
    for text in texts { joined += text; offsets.push(offsets[-1] + bytes(text).len()); }
    let packed = pack_bytes(joined);
    let k = kernel(name, #{ workgroup: 64 }, || {
        let words = input("text", U32, packed.len());
        let bounds = input("offsets", U32, offsets.len());
        let out = output("out", U32, texts.len());
        block::for_each(texts.len(), |i| {
            let state = u32(start);
            each(bounds[i]..bounds[i + 1], |at| { state = absorb.call(state, byte_at(words, at)); });
            out[i] = state ^ flip;
        });
    });
    launch(k, #{ text: packed, offsets: offsets })
}

/// A launch that puts the nonzero u32 `keys` into `table`, an open-addressed hash set of `slots` slots. Which slot a
/// key gets depends on order. `distinct` counts the keys, and a full table fails an assertion in the kernel.
fn hash_set(keys, slots) { // -> Launch
    let k = kernel("hash_set", #{ workgroup: 64 }, || {
        let given = input("keys", U32, keys.len());
        let table = inout("table", U32, slots);
        let distinct = inout("distinct", U32, 1);
        block::for_each(keys.len(), |i| {
            let key = given[i];
            let home = mul_high(key * 0x9e3779b9, slots);
            let placed = bool(false);
            each(0..slots, |probe| {
                let held = atomic_cas(table, (home + probe) % slots, 0, key);
                when(held == 0, || { atomic_add(distinct, 0, 1); });
                placed = held == 0 | held == key;
                break_if(placed);
            });
            assert(placed, "the table is full");
        });
    });
    launch(k, #{ keys: keys, table: zeros(U32, slots), distinct: [0] }, #{ grid: block::groups(keys.len(), 64) })
}

/// Gives the number of bytes in a string, or in a U8 tensor.
fn byte_count(source) { // -> int
    if type_of(source) == "string" { bytes(source).len() } else { source.len() }
}
