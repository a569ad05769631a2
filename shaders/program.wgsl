// The functions that code generated from a program calls. The arithmetic must give the same bits as
// its twin in src/expr/program/op.rs.
//
// A narrow value is a u32, and a wide one is an i64.

// The uniforms and then every look-up table, end to end, as src/engine/gpu/tables.rs lays them out.
// A wide entry takes two words, the low one first.
@group(0) @binding(0) var<storage, read> tables: array<u32>;

// An entry of the table of narrow values that starts at `first_word`.
fn narrow_entry(first_word: u32, index: u32) -> u32 {
    return tables[first_word + index];
}

// An entry of the table of wide values that starts at `first_word`.
fn wide_entry(first_word: u32, index: u32) -> i64 {
    return join_halves(tables[first_word + 2u * index + 1u], tables[first_word + 2u * index]);
}

fn join_halves(high: u32, low: u32) -> i64 {
    return i64((u64(high) << 32u) | u64(low));
}

// The high half of an unsigned 32-bit product.
fn mul_high32(a: u32, b: u32) -> u32 {
    return u32((u64(a) * u64(b)) >> 32u);
}

// The high half of an unsigned 64-bit product, by long multiplication of 32-bit halves.
fn mul_high64(a: i64, b: i64) -> i64 {
    let a_high = u64(a) >> 32u;
    let b_high = u64(b) >> 32u;
    let a_low = u64(u32(a));
    let b_low = u64(u32(b));

    let middle = a_high * b_low + ((a_low * b_low) >> 32u);
    return i64(a_high * b_high + (middle >> 32u) + ((a_low * b_high + u64(u32(middle))) >> 32u));
}

// Folds a stream and a counter into 32 bits. Each stream is an independent sequence of draws.
fn hash_state(stream: u64, counter: i64) -> u32 {
    let spread = (u32(counter) ^ u32(stream)) * 0x9e3779b1u;
    let upper = u32(u64(counter) >> 32u) * 0x85ebca6bu + u32(stream >> 32u);
    return (spread ^ (spread >> 16u)) + upper;
}

// Scrambles 32 bits in a way that can be undone. The multipliers are those of Chris Wellons's
// `lowbias32`.
fn mix_bits(state: u32) -> u32 {
    var mixed = state * 0x7feb352du;
    mixed = (mixed ^ (mixed >> 15u)) * 0x846ca68bu;
    return mixed ^ (mixed >> 16u);
}

// A random draw of 32 bits. Adding the state back lets draws collide as often as random ones do.
fn hash32(stream: u64, counter: i64) -> u32 {
    let state = hash_state(stream, counter);
    return mix_bits(state) + state;
}

// A hash that never collides among counters with the same high half.
fn permute32(stream: u64, counter: i64) -> u32 {
    return mix_bits(hash_state(stream, counter));
}

// A random draw of 64 bits, whose halves come from two streams.
fn hash64(stream: u64, counter: i64) -> i64 {
    let low_stream = ~((stream << 32u) | (stream >> 32u));
    return join_halves(hash32(stream, counter), hash32(low_stream, counter));
}
