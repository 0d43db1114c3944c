use prost::Message;
use prost_types::FileDescriptorSet;

const DESCRIPTORS: &str = "../../python/tfproto/messages/descriptors.binpb";

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed={DESCRIPTORS}");
    let mut set = FileDescriptorSet::decode(&*std::fs::read(DESCRIPTORS)?)?;
    // A file comes after its imports, so one pass from the end finds all that the five need.
    let roots = [
        "framework/kernel_def",
        "framework/cost_graph",
        "framework/model",
        "protobuf/eager_service",
    ];
    let mut needed: Vec<_> = roots.map(|name| format!("tensorflow/core/{name}.proto")).into();
    set.file.reverse();
    set.file.retain(|file| {
        let is_needed = needed.iter().any(|name| name == file.name());
        if is_needed {
            needed.extend(file.dependency.iter().cloned());
        }
        is_needed
    });
    let mut config = prost_build::Config::new();
    config.btree_map(["."]).compile_well_known_types().include_file("derived.rs").compile_fds(set)
}
