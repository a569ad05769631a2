// What generated code calls: the twins of src/program/op.rs.

// The uniforms and then every look-up table, end to end.
// A wide entry takes two words, the low one first.
@group(0) @binding(0) var<storage, read> tables: array<u32>;

fn narrow_entry(table: u32, index: u32) -> u32 {
    return tables[table + index];
}

fn wide_entry(table: u32, index: u32) -> i64 {
    return join_halves(tables[table + 2u * index + 1u], tables[table + 2u * index]);
}

fn join_halves(high: u32, low: u32) -> i64 {
    return i64((u64(high) << 32u) | u64(low));
}

fn mul_high32(a: u32, b: u32) -> u32 {
    return u32((u64(a) * u64(b)) >> 32u);
}

fn mul_high64(a: i64, b: i64) -> i64 {
    let a_high = u64(a) >> 32u;
    let b_high = u64(b) >> 32u;
    let a_low = u64(u32(a));
    let b_low = u64(u32(b));
    let middle = a_high * b_low + ((a_low * b_low) >> 32u);
    return i64(a_high * b_high + (middle >> 32u) + ((a_low * b_high + u64(u32(middle))) >> 32u));
}

fn hash_state(stream: u64, x: i64) -> u32 {
    let spread = (u32(x) ^ u32(stream)) * 0x9e3779b1u;
    let upper = u32(u64(x) >> 32u) * 0x85ebca6bu + u32(stream >> 32u);
    return (spread ^ (spread >> 16u)) + upper;
}

fn mix_bits(state: u32) -> u32 {
    var mixed = state * 0x7feb352du;
    mixed = (mixed ^ (mixed >> 15u)) * 0x846ca68bu;
    return mixed ^ (mixed >> 16u);
}

fn hash32(stream: u64, x: i64) -> u32 {
    let state = hash_state(stream, x);
    return mix_bits(state) + state;
}

fn permute32(stream: u64, x: i64) -> u32 {
    return mix_bits(hash_state(stream, x));
}

fn hash64(stream: u64, x: i64) -> i64 {
    return join_halves(hash32(stream, x), hash32(~((stream << 32u) | (stream >> 32u)), x));
}
