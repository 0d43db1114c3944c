//! The five lead types as prost derives them, and real input for each.

use prost::Message;
use tfproto_core::{MessageType, Schema};

#[allow(clippy::all, dead_code, deprecated)]
mod derived {
    include!(concat!(env!("OUT_DIR"), "/derived.rs"));
}

pub use derived::tensorflow::cost_graph_def::Node;
pub use derived::tensorflow::data::model::model_proto::OptimizationParams;
pub use derived::tensorflow::eager::RegisterFunctionOp;
use derived::tensorflow::{CostGraphDef, data::model::ModelProto};
pub use derived::tensorflow::{KernelDef, KernelList};

/// A derived struct, with the core's type of the same name.
pub trait Lead: Message + Default + PartialEq + std::fmt::Debug {
    const NAME: &str;

    /// Values that TensorFlow wrote.
    fn samples() -> Vec<Self>;

    fn core_type() -> &'static MessageType {
        static SCHEMA: std::sync::OnceLock<&Schema> = std::sync::OnceLock::new();
        let descriptors = include_bytes!("../../../python/tfproto/messages/descriptors.binpb");
        let schema = SCHEMA.get_or_init(|| Schema::trusted(descriptors).expect("a valid set"));
        schema.message(Self::NAME).expect("a bundled type")
    }
}

fn fixture<T: Message + Default>(name: &str) -> T {
    let path = format!("{}/../../tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR"));
    T::decode(&*std::fs::read(path).expect("a fixture")).expect("a valid fixture")
}

macro_rules! lead {
    ($ty:ty, $name:literal, $samples:expr) => {
        impl Lead for $ty {
            const NAME: &str = $name;

            fn samples() -> Vec<Self> {
                $samples
            }
        }
    };
}

lead!(KernelDef, "tensorflow.KernelDef", fixture::<KernelList>("kernels.pb").kernel);
lead!(KernelList, "tensorflow.KernelList", vec![fixture("kernels.pb")]);
lead!(Node, "tensorflow.CostGraphDef.Node", fixture::<CostGraphDef>("cost_graph.pb").node);
lead!(
    RegisterFunctionOp,
    "tensorflow.eager.RegisterFunctionOp",
    vec![fixture("register_function_op.pb")]
);
lead!(
    OptimizationParams,
    "tensorflow.data.model.ModelProto.OptimizationParams",
    Vec::from_iter(fixture::<ModelProto>("model_proto.pb").optimization_params)
);
