//! The core beside prost's derived structs, with no Python: `cargo bench -p tfproto-reference`.

use divan::{Bencher, black_box};
use tfproto_core::{Chunk, Message};
use tfproto_reference::{
    KernelDef, KernelList, Lead, Node, OptimizationParams, RegisterFunctionOp,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn on_each_sample<T: Lead>(bencher: Bencher, work: impl Fn(&[u8])) {
    let inputs: Vec<_> = T::samples().iter().map(T::encode_to_vec).collect();
    bencher.bench_local(|| inputs.iter().for_each(|input| work(input)));
}

fn decode_every_level(message: &Message) {
    let level = message.level().unwrap();
    black_box(&level)
        .fields()
        .iter()
        .flat_map(|(_, value)| value.messages())
        .for_each(decode_every_level);
}

#[divan::bench(types = [KernelDef, KernelList, Node, OptimizationParams, RegisterFunctionOp])]
fn derived_decode<T: Lead>(bencher: Bencher) {
    on_each_sample::<T>(bencher, |input| drop(black_box(T::decode(input).unwrap())));
}

#[divan::bench(types = [KernelDef, KernelList, Node, OptimizationParams, RegisterFunctionOp])]
fn core_check<T: Lead>(bencher: Bencher) {
    let ty = T::core_type();
    on_each_sample::<T>(bencher, |input| _ = black_box(tfproto_core::check(ty, input).unwrap()));
}

#[divan::bench(types = [KernelDef, KernelList, Node, OptimizationParams, RegisterFunctionOp])]
fn core_check_and_decode_every_level<T: Lead>(bencher: Bencher) {
    let ty = T::core_type();
    on_each_sample::<T>(bencher, |input| {
        decode_every_level(&Message::parse(ty, Chunk::borrowed(input)).unwrap())
    });
}

fn main() {
    divan::main();
}
