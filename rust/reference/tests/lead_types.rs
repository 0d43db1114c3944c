//! The core reads and writes the five lead types as prost's derived code does.

#![allow(deprecated)]

use prost::Message as _;
use tfproto_core::{Chunk, Draft, Level, Message, Value};
use tfproto_reference::{
    KernelDef, KernelList, Lead, Node, OptimizationParams, RegisterFunctionOp,
};

fn parse<T: Lead>(bytes: &[u8]) -> Message<'_> {
    Message::parse(T::core_type(), Chunk::borrowed(bytes)).unwrap()
}

/// Decodes every level through `prost::Message`, and encodes each one again.
fn rebuild<'a>(message: &Message<'a>) -> Message<'a> {
    let mut level = Level::new(message.ty());
    for (field, value) in message.to_level().unwrap().fields() {
        let renew = |value: &Value<'a>| match value.message() {
            Some(child) => Value::Message(rebuild(child)),
            None => value.clone(),
        };
        match value {
            Value::List(list) => list.iter().for_each(|element| level.push(field, renew(element))),
            Value::Map(map) => {
                map.entries().iter().for_each(|(k, v)| _ = level.put(field, k.clone(), renew(v)));
            }
            _ => level.set(field, renew(value)),
        }
    }
    let rebuilt = Message::new(level).unwrap();
    assert_eq!(rebuilt.to_bytes().len(), rebuilt.size());
    rebuilt
}

fn agrees_with_derived<T: Lead + Clone>(more: impl IntoIterator<Item = T>) {
    let samples: Vec<_> = more.into_iter().chain(T::samples()).collect();
    assert!(samples.len() > 1);
    for pair in samples.windows(2) {
        let [first, second] = [&pair[0], &pair[1]].map(T::encode_to_vec);
        let message = parse::<T>(&second);
        assert_eq!(message.to_bytes(), second);
        for written in [rebuild(&message).to_bytes(), message.to_deterministic_bytes().unwrap()] {
            assert_eq!(T::decode(&*written).unwrap(), pair[1]);
        }

        let mut merged = pair[0].clone();
        merged.merge(&*second).unwrap();
        let joined = [&*first, &*second].concat();
        for ours in [parse::<T>(&first).merge(&message).unwrap(), rebuild(&parse::<T>(&joined))] {
            assert_eq!(T::decode(&*ours.to_bytes()).unwrap(), merged);
        }
        assert_eq!(parse::<T>(&first).equals(&message).unwrap(), pair[0] == pair[1]);
    }
}

fn accepts_the_same_prefixes<T: Lead>() {
    let bytes = T::samples()[0].encode_to_vec();
    for end in 0..bytes.len().min(3000) {
        let ours = Message::parse(T::core_type(), Chunk::borrowed(&bytes[..end]));
        assert_eq!(ours.is_ok(), T::decode(&bytes[..end]).is_ok(), "{} cut at {end}", T::NAME);
    }
}

fn full_node() -> Node {
    Node {
        name: "é".into(),
        device: "/cpu:0".into(),
        id: -1,
        temporary_memory_size: 1,
        persistent_memory_size: i64::MAX,
        host_temp_memory_size: 3,
        device_temp_memory_size: 4,
        device_persistent_memory_size: 5,
        compute_cost: i64::MIN,
        compute_time: 7,
        memory_time: 8,
        is_final: true,
        control_input: vec![3, -1],
        inaccurate: true,
        ..Node::samples().into_iter().max_by_key(Node::encoded_len).unwrap()
    }
}

#[test]
fn real_values_and_their_merges_agree() {
    let kernel = KernelDef { label: "fast".into(), priority: -3, ..Default::default() };
    agrees_with_derived([kernel.clone()]);
    agrees_with_derived([KernelList { kernel: vec![kernel] }]);
    agrees_with_derived([Node::default(), full_node()]);
    agrees_with_derived([RegisterFunctionOp { is_component_function: true, ..Default::default() }]);
    let params = OptimizationParams {
        algorithm: 99,
        cpu_budget: -1,
        ram_budget: 1 << 40,
        model_input_time: 0.25,
    };
    agrees_with_derived([OptimizationParams::default(), params]);
}

#[test]
fn cut_input_is_refused_where_prost_refuses_it() {
    accepts_the_same_prefixes::<KernelDef>();
    accepts_the_same_prefixes::<KernelList>();
    accepts_the_same_prefixes::<Node>();
    accepts_the_same_prefixes::<RegisterFunctionOp>();
}

#[test]
fn fields_read_as_the_struct_has_them() {
    let (node, ty) = (full_node(), Node::core_type());
    let bytes = node.encode_to_vec();
    let message = parse::<Node>(&bytes);
    let get = |name| message.get(ty.field_named(name).unwrap()).unwrap();
    assert_eq!(get("name").bytes(), node.name.as_bytes());
    assert_eq!(get("id").number() as i64, -1);
    assert_eq!(get("compute_cost").number() as i64, i64::MIN);
    assert_eq!(get("output_info").messages().count(), node.output_info.len());
    let controls = get("control_input");
    let kind = ty.field_named("control_input").unwrap().kind;
    assert!(controls.elements(kind).map(|n| n.number() as i32).eq(node.control_input));
}

#[test]
fn edits_in_any_order_write_what_prost_writes() {
    let field = |name| KernelDef::core_type().field_named(name).unwrap();
    let text = |text: &'static str| Value::Bytes(Chunk::borrowed(text.as_bytes()));
    for mut kernel in KernelDef::samples() {
        let bytes = kernel.encode_to_vec();
        let mut draft = Draft::of(&parse::<KernelDef>(&bytes)).unwrap();
        draft.set(field("priority"), Value::Number(-2i64 as u64));
        draft.push(field("host_memory_arg"), text("axis"));
        draft.set(field("op"), text("Renamed"));
        draft.clear(field("device_type"));
        kernel.host_memory_arg.push("axis".into());
        kernel =
            KernelDef { op: "Renamed".into(), device_type: String::new(), priority: -2, ..kernel };
        assert_eq!(draft.snapshot().unwrap().to_bytes(), kernel.encode_to_vec());
    }
}
