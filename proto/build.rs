//! Compiles the contract with `protox`, so that a build needs no `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo:rerun-if-changed=memloop.proto");
    let descriptors = protox::compile(["memloop.proto"], ["."])?;
    tonic_prost_build::configure()
        .btree_map(".")
        .type_attribute(".", "#[derive(serde::Serialize, serde::Deserialize)]")
        .message_attribute(".", "#[serde(default)]")
        .enum_attribute(".", "#[serde(rename_all = \"snake_case\")]")
        // The released driver takes an empty list for a command.
        .field_attribute("LoopStop.command", "#[serde(serialize_with = \"crate::null_if_empty\")]")
        .compile_fds(descriptors)?;
    Ok(())
}
