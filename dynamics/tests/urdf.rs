//! URDF files as people write them, well and badly.

use armwarden_dynamics::{JointKind, Mimic, Urdf, UrdfJoint};

const ARM: &str = r#"<?xml version="1.0"?>
<robot name="arm" xmlns:tool="urn:tool">
  <joint name="slide" type="prismatic">
    <parent link="upper"/> <child link="lower"/>
    <origin xyz="0 0 0.5" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-0.1" upper="0.4" velocity="2" effort="1.5E3" acceleration="9" deceleration="7" jerk="80"/>
    <dynamics damping="0.3" friction="4"/> <mimic joint="turn"/>
  </joint>
  <joint name="turn" type="continuous">
    <parent link="base"/> <child link="upper"/>
    <limit lower="-1" upper="1" effort="0" tool:acceleration="3"/>
  </joint>
  <link name="upper"/>
  <link name="base"/>
  <link name="lower"><inertial>
    <mass value="2.5"/> <inertia ixx="1" ixy="0" ixz="0" iyy="1" iyz="0" izz="1"/>
  </inertial></link>
  <transmission name="gear"><joint name="turn"/></transmission>
  <tool:link name="foreign"/>
</robot>"#;

fn edited(from: &str, to: &str) -> String {
    assert!(ARM.contains(from), "{from}");
    ARM.replace(from, to)
}

fn with(extra: &str) -> String {
    edited("</robot>", &format!("{extra}</robot>"))
}

fn weld(parent: &str, child: &str) -> String {
    format!(
        r#"<joint name="to_{child}" type="fixed"><parent link="{parent}"/><child link="{child}"/></joint>"#
    )
}

#[track_caller]
fn assert_refused(text: &str, expected: &str) {
    let message = Urdf::parse(text).unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
    assert!(message.len() < 600 && !message.contains(char::is_control), "{message:?}");
}

#[test]
fn joints_come_parents_first_with_their_limits() {
    let urdf = Urdf::parse(ARM).unwrap();
    let turn = UrdfJoint {
        soft_limits: [None; 2],
        name: "turn".into(),
        kind: JointKind::Revolute,
        range: None,
        continuous: true,
        speed: None,
        effort: None,
        acceleration: None,
        jerk: None,
        mimics: None,
        damping: 0.0,
        friction: 0.0,
        child: "upper".into(),
    };
    let slide = UrdfJoint {
        soft_limits: [None; 2],
        name: "slide".into(),
        kind: JointKind::Prismatic,
        range: Some((-0.1, 0.4)),
        continuous: false,
        speed: Some(2.0),
        effort: Some(1500.0),
        acceleration: Some(7.0),
        jerk: Some(80.0),
        mimics: Some(Mimic { joint: "turn".into(), multiplier: 1.0, offset: 0.0 }),
        damping: 0.3,
        friction: 4.0,
        child: "lower".into(),
    };
    assert_eq!((urdf.name(), urdf.moving_joints()), ("arm", &[turn, slide][..]));
}

#[test]
fn a_missing_end_of_the_range_is_zero_and_two_mean_unknown() {
    for (left_out, range) in [(r#"lower="-0.1""#, Some((0.0, 0.4))), (r#"lower="-0.1" upper="0.4""#, None)] {
        assert_eq!(Urdf::parse(&edited(left_out, "")).unwrap().moving_joints()[1].range, range);
    }
}

#[test]
fn other_ways_to_write_the_same_arm_give_the_same_arm() {
    for text in [
        format!("\u{feff}{ARM}"),
        format!("\n\n  {ARM}\n\n"),
        edited("\n", "\r\n"),
        edited("\"", "'"),
        edited("0 0 0.5", " 0\t+0.\n 5e-1 "),
        edited("0 0 1", "0 0 4"),
        edited("prismatic", "Prismatic"),
        edited("<origin xyz", "<Origin XYZ"),
        edited(r#"rpy="0 0 0""#, r#"quat_xyzw="0 0 0 1""#),
        edited("<axis", r#"<origin xyz="9 9 9"/><axis"#),
        edited(
            "xmlns:tool",
            r#"xmlns="http://www.ros.org" xmlns:xacro="http://ros.org/wiki/xacro" xmlns:tool"#,
        ),
        with(r#"<!-- <link name="old"/> --><gazebo><mesh filename="$(find arm)/a.stl"/></gazebo>"#),
    ] {
        assert_eq!(Urdf::parse(&text), Urdf::parse(ARM), "{text}");
    }
}

#[test]
fn a_bad_value_is_named_with_its_line_and_owner() {
    for (from, to, expected) in [
        (
            "0 0 0.5",
            "0 0 NaN",
            r#"line 5: <origin> of joint "slide" has xyz="0 0 NaN"; write 3 finite numbers"#,
        ),
        ("0 0 0.5", "0 0 1e300", "3 finite numbers"),
        ("0 0 0.5", "0 0", "3 finite numbers"),
        ("0 0 0.5", "0 0 0.5 m", "no unit"),
        (
            "2.5",
            "2,5",
            r#"line 17: <mass> of link "lower" has value="2,5"; write a finite number, with a point"#,
        ),
        ("2.5", "-2.5", "cannot be negative"),
        (r#"iyy="1""#, r#"iyy="-1""#, "cannot be negative"),
        (r#"ixy="0""#, "", "has no ixy"),
        (r#"<mass value="2.5"/>"#, "", "has no <mass>"),
        ("1.5E3", "inf", r#"effort="inf""#),
        ("0 0 1", "0 0 0", r#"line 6: <axis> of joint "slide" has a zero xyz"#),
        ("-0.1", "0.5", "lower (0.5) above upper (0.4)"),
        ("rpy=", r#"quat_xyzw="0 0 0 1" rpy="#, "both rpy and quat_xyzw"),
        ("prismatic", "floating", r#"line 3: joint "slide" has type "floating""#),
        ("prismatic", "planar", "use revolute, continuous, prismatic or fixed"),
        ("slide", "sli&#155;de", "printable text"),
        ("slide", &"s".repeat(9999), "at most 200 bytes"),
    ] {
        assert_refused(&edited(from, to), expected);
    }
    assert_refused(&format!("\n\n{}", edited("0 0 1", "0 0 0")), "line 8: ");
}

#[test]
fn what_is_not_one_tree_is_refused() {
    let island = format!(r#"<link name="a"/><link name="b"/>{}{}"#, weld("a", "b"), weld("b", "a"));
    for (extra, expected) in [
        (r#"<link name="base"/>"#, r#"line 21: link "base" is defined twice"#),
        (&weld("base", "x").repeat(2), r#"joint "to_x" is defined twice"#),
        (r#"<link name="stray"/>"#, r#"link "stray" is a second root, beside link "base""#),
        (&weld("base", "tool"), r#"refers to link "tool", which is not defined"#),
        (&weld("base", "lower"), r#"joint "slide" already holds link "lower""#),
        (&weld("lower", "base"), "its joints form a loop"),
        (&island, "is part of a loop"),
        ("<link/>", "<link> has no name"),
    ] {
        assert_refused(&with(extra), expected);
    }
    assert_refused(&edited(r#"mimic joint="turn""#, r#"mimic joint="gone""#), r#"mimics "gone""#);
    assert_refused("<robot/>", "has no links");
}

#[test]
fn xacro_is_named_as_such() {
    for text in [
        edited("0 0 0.5", "0 0 ${length}"),
        edited("slide", "$(arg prefix)slide"),
        with("<xacro:arm/>"),
        with(r#"<xacro:arm xmlns:xacro="http://www.ros.org/wiki/xacro"/>"#),
    ] {
        assert_refused(&text, "expand the file first, with `xacro");
    }
}

#[test]
fn what_is_not_a_urdf_is_refused() {
    assert_refused("", "not well-formed XML");
    assert_refused("<sdf/>", "<sdf> stands where <robot> should");
    assert_refused(&edited("</inertial>", ""), "line 18: the file is not well-formed XML");
    assert_refused(&with("<drake:part/>"), "add xmlns:drake=");
    assert_refused("<!DOCTYPE robot [<!ENTITY a 'b'>]><robot/>", "<!DOCTYPE>");
    for end in 0..ARM.len() {
        assert_refused(&ARM[..end], "not well-formed XML");
    }
}

#[test]
fn size_and_nesting_have_limits() {
    let nested = |depth| with(&("<a>".repeat(depth) + &"</a>".repeat(depth)));
    assert!(Urdf::parse(&nested(Urdf::MAX_NESTING - 1)).is_ok());
    assert_refused(&nested(Urdf::MAX_NESTING), "nested more than 64 deep");
    assert_refused(&nested(100_000), "nested more than 64 deep");
    assert_refused(&with(&" ".repeat(Urdf::MAX_BYTES)), "larger than 4 MiB");
    assert_refused(&with(&r#"<a xmlns:b="c"/>"#.repeat(Urdf::MAX_NAMESPACES)), "more than 256 namespaces");
    let attributes: String = (0..=Urdf::MAX_ATTRIBUTES).map(|i| format!(" a{i}=''")).collect();
    assert_refused(&with(&format!("<a{attributes}/>")), "more than 512 attributes");
}

#[test]
fn a_very_long_chain_does_not_exhaust_the_stack() {
    let link =
        |i: usize| format!(r#"<link name="{}"/>{}"#, i + 1, weld(&i.to_string(), &(i + 1).to_string()));
    let chain: String = (0..20_000).map(link).collect();
    let urdf = Urdf::parse(&with(&format!(r#"<link name="0"/>{}{chain}"#, weld("lower", "0")))).unwrap();
    assert_eq!(urdf.moving_joints().len(), 2);
}
