//! Settings that MemLoop gives a job, and that a site may have made final.

use memloop_cachefs::store::HadoopConf;

use super::Finding;
use super::store::SITE;

/// Each key, with what a job goes without if it cannot be changed.
const KEYS: [(&str, &str); 4] = [
    ("mapreduce.framework.name", "no job can switch MemLoop on"),
    ("mapreduce.job.reduce.shuffle.consumer.plugin.class", "loops cannot reuse map output"),
    ("mapreduce.job.map.output.collector.class", "loops cannot reuse map output"),
    ("map.sort.class", "loops keep Hadoop's slower sort"),
];

/// Files that cannot be read are reported by the other checks.
pub fn examine() -> Vec<Finding> {
    let files = ["core-site.xml", "mapred-site.xml"].map(|name| HadoopConf::directory().join(name));
    HadoopConf::from_files(files).map(|conf| of(&conf)).unwrap_or_default()
}

fn of(conf: &HadoopConf) -> Vec<Finding> {
    let is_barred = |key| conf.is_final(key) && conf.get(key).as_deref() != Some("memloop");
    let finding = |(key, loss)| {
        SITE.warn(
            format_args!("{key} is final, so {loss}"),
            "remove its <final> from the site file",
        )
    };
    KEYS.into_iter().filter(|(key, _)| is_barred(key)).map(finding).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_final_key_that_shuts_memloop_out_is_named() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let site = "<configuration>
            <property name='mapreduce.framework.name' value='memloop' final='true'/>
            <property name='mapreduce.job.map.output.collector.class' value='Own'/>
            <property name='map.sort.class' value='Own' final='true'/></configuration>";
        std::fs::write(&file, site).unwrap();
        let found = of(&HadoopConf::from_files([file.path().to_owned()]).unwrap());
        let details: Vec<_> = found.iter().map(|finding| &finding.detail).collect();
        assert_eq!(details, ["map.sort.class is final, so loops keep Hadoop's slower sort"]);
    }
}
