use proptest::prelude::*;

use super::*;

const XINCLUDE: &str = "http://www.w3.org/2001/XInclude";

fn read(files: &[(&str, &str)]) -> Result<HadoopConf> {
    let directory = tempfile::tempdir().unwrap();
    for (name, body) in files {
        let xml = format!("\u{feff}<configuration xmlns:xi='{XINCLUDE}'>{body}</configuration>");
        std::fs::write(directory.path().join(name), xml).unwrap();
    }
    HadoopConf::from_directory(directory.path())
}

#[test]
fn a_file_that_is_too_deep_or_too_large_is_refused() {
    let refusal = |body: String| read(&[("core-site.xml", &body)]).err().unwrap().to_string();
    assert!(refusal("<a>".repeat(100_000)).ends_with("nested over 1000 deep"));
    assert!(refusal(" ".repeat(16 << 20)).ends_with("larger than the limit of 16 MiB"));
    let wide = "<property name='a' value='b'/><property><name>c</name></property>".repeat(2000);
    assert_eq!(read(&[("core-site.xml", &wide)]).unwrap().get("a").unwrap(), "b");
}

#[test]
fn includes_variables_finals_and_padding_read_as_in_hadoop() {
    let conf = read(&[
        ("more.xml", "<property><name> host </name><value>\r\n nn\r\n</value></property>"),
        (
            "core-site.xml",
            "<xi:include href='more.xml'/>
             <xi:include href='absent.xml'><xi:fallback/></xi:include>
             <property name='uri' value='hdfs://${host}:${env.MEMLOOP_UNSET:-8020}' final='true'/>",
        ),
        (
            "hdfs-site.xml",
            "<property><name>uri</name><value>other</value></property>
             <property><name>ids</name><value>nn1, <!-- old --> nn2</value></property>
             <property><name>size</name><value>128M</value></property>",
        ),
    ])
    .unwrap();
    assert_eq!(conf.get("uri").unwrap(), "hdfs://nn:8020");
    assert_eq!(conf.flattened()["ids"], "nn1,nn2");
    assert_eq!(conf.number("size").unwrap(), Some(128 << 20));
    assert!(conf.number("host").is_err());
}

#[test]
fn an_include_may_be_a_file_url_in_any_of_its_forms() {
    let elsewhere = tempfile::tempdir().unwrap();
    let body = "<configuration><property name='k' value='v'/></configuration>";
    std::fs::write(elsewhere.path().join("a b.xml"), body).unwrap();
    for start in ["file:", "file://", "file://localhost"] {
        let href = format!("{start}{}/a%20b.xml", elsewhere.path().display());
        let include = format!("<xi:include href='{href}'><xi:fallback/></xi:include>");
        assert_eq!(read(&[("core-site.xml", &include)]).unwrap().get("k").unwrap(), "v", "{href}");
    }
}

#[test]
fn a_system_entity_is_read_from_beside_its_file() {
    let directory = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(directory.path().join(name), text).unwrap();
    let site = "<!DOCTYPE configuration [<!ENTITY nodes SYSTEM 'nodes.xml'>
        <!ENTITY unused SYSTEM 'absent.xml'>]><!-- é --><configuration>&nodes;</configuration>";
    write("core-site.xml", site);
    let message = HadoopConf::from_directory(directory.path()).err().unwrap().to_string();
    assert!(message.contains("nodes.xml: No such file"), "{message}");
    for head in ["", "\u{feff}<?xml encoding='UTF-8'?>\r\n"] {
        write("nodes.xml", &format!("{head}<property><name>k</name><value>v</value></property>"));
        assert_eq!(HadoopConf::from_directory(directory.path()).unwrap().get("k").unwrap(), "v");
    }
}

#[test]
fn an_empty_value_sets_nothing_and_final_must_be_exact() {
    let property =
        |name: &str, rest: &str| format!("<property><name>{name}</name>{rest}</property>");
    let core = [
        property("kept", "<value>first</value>"),
        property("cleared", "<value>first</value>"),
        property("barred", "<value/><final>true</final>"),
        property("open", "<value>first</value><final> true </final>"),
    ];
    let later = [("kept", ""), ("cleared", " "), ("barred", "late"), ("open", "late")];
    let hdfs = later.map(|(name, value)| property(name, &format!("<value>{value}</value>")));
    let conf =
        read(&[("core-site.xml", &core.concat()), ("hdfs-site.xml", &hdfs.concat())]).unwrap();
    let values = later.map(|(name, _)| conf.get(name).unwrap_or_default());
    assert_eq!(values, ["first", "", "", "late"]);
}

#[test]
fn a_fault_names_its_file() {
    for (body, cause) in [
        ("\n<property>", "core-site.xml: expected 'property' tag, not 'configuration' at 2:"),
        ("<xi:include href='absent.xml'/>", "absent.xml: No such file"),
        ("<xi:include href='http://a/b'><xi:fallback/></xi:include>", "http://a/b is not a file"),
        ("<xi:include href='core-site.xml'/>", "core-site.xml: it includes itself"),
    ] {
        let message = read(&[("core-site.xml", body)]).err().unwrap().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_bad_value_names_its_file_and_line() {
    let conf = read(&[("hdfs-site.xml", "\n\n<property name='dfs.block.size' value='64 MB'/>")]);
    let message = conf.unwrap().number("dfs.blocksize").unwrap_err().to_string();
    assert!(message.contains("hdfs-site.xml:3: dfs.blocksize is '64 MB'"), "{message}");
}

#[test]
fn latin_1_is_read_where_it_is_declared_and_refused_elsewhere() {
    let directory = tempfile::tempdir().unwrap();
    let read = |head: &[u8]| {
        let body = b"\n<configuration><property name='k' value='caf\xe9'/></configuration>";
        std::fs::write(directory.path().join("core-site.xml"), [head, body].concat()).unwrap();
        HadoopConf::from_directory(directory.path())
    };
    assert_eq!(
        read(b"<?xml version='1.0' encoding='ISO-8859-1'?>").unwrap().get("k").unwrap(),
        "café"
    );
    let message = read(b"").err().unwrap().to_string();
    assert!(message.contains("core-site.xml:2: it is not UTF-8"), "{message}");
}

proptest! {
    #[test]
    fn a_value_reads_the_same_however_it_is_written(
        head in "[a-z&<}é][a-z&<>}é ]{0,6}",
        tail in "[a-z0-9:/]{1,6}",
        pad in "[ \t\r\n]{0,3}",
        (in_cdata, by_variable, included) in any::<(bool, bool, bool)>(),
    ) {
        let value = format!("{head}{}", if by_variable { "${tail}" } else { &tail });
        let value = match in_cdata {
            true => format!("<![CDATA[{value}]]>"),
            false => value.replace('&', "&amp;").replace('<', "&lt;"),
        };
        let property = format!(
            "<property>{pad}<name>{pad}k{pad}</name><value>{pad}{value}{pad}</value>\
             <final>true</final></property>"
        );
        let later = format!("<property name='k' value='late'/><property name='tail' value='{tail}'/>");
        let core = if included { "<xi:include href='more.xml'/>" } else { &property };
        let files = [("more.xml", &*property), ("core-site.xml", core), ("hdfs-site.xml", &later)];
        prop_assert_eq!(read(&files).unwrap().get("k"), Some(head + &tail));
    }

    #[test]
    fn any_tangle_of_variables_ends(a in "(\\$\\{|\\}|a|b|env\\.|:-){0,9}", b in "(\\$\\{[ab]\\}|é){0,4}") {
        let value = HadoopConf::of(&[("a", &a), ("b", &b)]).get("a").unwrap_or_default();
        prop_assert!(value.len() <= (MAX_DEPTH + 1) * (a.len() + b.len()));
    }

    #[test]
    fn a_number_has_hadoops_suffixes(number in 0u64..1 << 20, power in 0usize..5, upper: bool) {
        let text = format!("{number}{}", ["", "k", "m", "g", "t"][power]);
        let text = if upper { text.to_uppercase() } else { text };
        let read = HadoopConf::of(&[("n", &text)]).number("n");
        prop_assert_eq!(read.unwrap(), Some(number << (10 * power)));
    }
}
