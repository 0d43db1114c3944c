//! The core beside prost's derived structs, with no Python: `cargo bench -p tfproto-reference`.

use divan::{Bencher, black_box};
use tfproto_core::message::read::{self, LevelReader, Visitor};
use tfproto_core::message::{Datum, Unpacker};
use tfproto_core::wire::Payload;
use tfproto_core::{Chunk, Field, Message, MessageType};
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

/// Decodes every value of every level, and keeps none. The samples have nothing to merge.
struct Walker;

impl Walker {
    fn walk(ty: &'static MessageType, bytes: &[u8]) {
        LevelReader::new(ty, Self).read(bytes).unwrap();
    }

    #[inline(always)]
    fn see(field: &Field, datum: Datum) {
        match field.kind.message() {
            Some(ty) => Self::walk(ty, datum.bytes),
            None => _ = black_box(datum),
        }
    }
}

impl Visitor<'_> for Walker {
    fn set(&mut self, field: &'static Field, payload: Payload, _: usize) {
        Self::see(field, Datum::new(field.kind, payload));
    }

    fn push(&mut self, field: &'static Field, payload: Payload, at: usize) {
        self.set(field, payload, at);
    }

    fn run(&mut self, field: &'static Field, run: &[u8], _: usize) {
        Unpacker::new(field.kind, run).for_each(|number| _ = black_box(number));
    }

    fn entry(&mut self, field: &'static Field, entry: &[u8], _: usize) {
        let [key, value] = read::entry(field, entry).unwrap();
        black_box(key);
        Self::see(field.element(), value);
    }

    fn merge(&mut self, _: &'static Field, _: &[u8]) {
        unreachable!("prost writes each field once");
    }

    fn unset(&mut self, _: &'static Field) {
        unreachable!("prost writes each field once");
    }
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

#[divan::bench(types = [KernelDef, KernelList, Node, OptimizationParams, RegisterFunctionOp])]
fn core_check_and_walk_every_level<T: Lead>(bencher: Bencher) {
    let ty = T::core_type();
    on_each_sample::<T>(bencher, |input| {
        tfproto_core::check(ty, input).unwrap();
        Walker::walk(ty, input);
    });
}

#[divan::bench(types = [KernelDef, KernelList, Node, OptimizationParams, RegisterFunctionOp])]
fn core_walk_every_level<T: Lead>(bencher: Bencher) {
    let ty = T::core_type();
    on_each_sample::<T>(bencher, |input| Walker::walk(ty, input));
}

fn main() {
    divan::main();
}
