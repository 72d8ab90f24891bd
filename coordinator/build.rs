//! Unpacks the page's libraries, for the binary to include. Maven has them as WebJars, and building
//! MemLoop needs Maven anyway, where npm would be one more tool.

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;

const LIBRARIES: [(&str, &str); 2] = [("preact", "10.26.4"), ("uplot", "1.6.30")];
const UNPACK: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:unpack";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=build.rs");
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    for (name, version) in LIBRARIES {
        let done = Command::new("mvn")
            .args([
                "--batch-mode",
                "--quiet",
                UNPACK,
                "-DoutputDirectory=.",
                "-Dmdep.overWriteReleases",
            ])
            .arg(format!("-Dartifact=org.webjars.npm:{name}:{version}"))
            .current_dir(&out)
            .output()
            .map_err(|error| format!("cannot run mvn: {error}; `make build` installs it"))?;
        if !done.status.success() {
            eprintln!("{}", String::from_utf8_lossy(&done.stdout));
            return Err(format!("Maven could not fetch {name}").into());
        }
        let unpacked = out.join(format!("META-INF/resources/webjars/{name}/{version}"));
        println!("cargo:rustc-env={}={}", name.to_uppercase(), unpacked.display());
    }
    Ok(())
}
