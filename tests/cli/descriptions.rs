//! Arms as their makers describe them: meshes in each format, and soft limits.

use armwarden_config::Cell;
use armwarden_dynamics::geometry::{Form, Triangle};
use serde_json::json;

use crate::harness::{Desk, Ended, assert_has};

/// `init` on one joint, with this inside its `<joint>`, and a link that is the mesh of this `name`.
fn init(desk: &Desk, in_joint: &str, name: &str) -> Ended {
    desk.write(
        "one.urdf",
        &format!(
            r#"<robot name="one"><link name="base"/>
            <link name="boom"><collision><geometry><mesh filename="{name}" scale="1 1 2"/></geometry></collision></link>
            <joint name="slew" type="revolute"><parent link="base"/><child link="boom"/>{in_joint}
            <limit lower="-2" upper="2" velocity="1" acceleration="2"/></joint></robot>"#
        ),
    );
    desk.run("init one --urdf one.urdf --kinematic-only").exits(0)
}

/// The meshes of the cell in `folder`.
fn meshes(desk: &Desk, folder: &str) -> Vec<Vec<Triangle>> {
    let geometry = Cell::load(desk.path(folder).to_str().unwrap()).unwrap().settings.geometry.unwrap();
    let triangles =
        |form: &Form| if let Form::Mesh(triangles) = form { Some(triangles.to_vec()) } else { None };
    geometry.solids.values().flatten().filter_map(|solid| triangles(&solid.form)).collect()
}

/// The corners of the mesh in these `bytes`, to the millimetre.
fn corners(name: &str, bytes: impl AsRef<[u8]>) -> Vec<[i64; 3]> {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("meshes")).unwrap();
    std::fs::write(desk.path(&format!("meshes/{name}")), bytes).unwrap();
    assert!(!init(&desk, "", &format!("meshes\\{name}")).stdout.contains("cannot"));
    meshes(&desk, "one")[0]
        .iter()
        .flatten()
        .map(|corner| corner.coords.map(|x| (1e3 * x).round() as i64).into())
        .collect()
}

/// A rectangle of 10 by 20 cm, which these `nodes` place.
fn collada(nodes: &str) -> String {
    format!(
        r##"<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
        <asset><unit meter="0.01"/><up_axis>Y_UP</up_axis></asset>
        <library_geometries><geometry id="plate"><mesh>
          <source id="s"><float_array id="f" count="12">0 0 0 10 0 0 10 20 0 0 20 0</float_array>
            <technique_common><accessor source="#f" count="4" stride="3"/></technique_common></source>
          <vertices id="v"><input semantic="POSITION" source="#s"/></vertices>
          <polylist count="1"><input semantic="NORMAL" source="#s" offset="0"/><input semantic="VERTEX" source="#v" offset="1"/>
            <vcount>4</vcount><p>3 0 3 1 <!-- the far side --> 3 2 3 3</p></polylist>
        </mesh></geometry></library_geometries>
        <library_nodes><node id="part"><translate>0 0 5</translate><instance_geometry url="#plate"/></node></library_nodes>
        <library_visual_scenes><visual_scene id="all">{nodes}</visual_scene></library_visual_scenes>
        <scene><instance_visual_scene url="#all"/></scene></COLLADA>"##
    )
}

#[test]
fn a_collada_mesh_has_its_unit_and_every_instance_where_its_nodes_put_it() {
    let nested = r##"<node><translate>100 0 0</translate><rotate>0 0 1 90</rotate>
        <node><matrix>1 0 0 10 0 1 0 0 0 0 1 0 0 0 0 1</matrix><instance_geometry url="#plate"/></node></node>
        <node><lookat>0 0 9 0 0 0 0 1 0</lookat><instance_camera url="#eye"/></node>
        <node><scale>2 1 1</scale><instance_node url="#part"/></node>"##;
    let (turned, stretched) = (
        [[1000, 100, 0], [1000, 200, 0], [800, 200, 0], [800, 100, 0]],
        [[0, 0, 100], [200, 0, 100], [200, 200, 100], [0, 200, 100]],
    );
    let expected = [turned, stretched].map(|corners| [0, 1, 2, 0, 2, 3].map(|at| corners[at]));
    assert_eq!(corners("plate.DAE", collada(nested)), expected.as_flattened());
}

#[test]
fn an_obj_mesh_has_its_polygons_cut_into_triangles() {
    let text =
        "mtllib absent.mtl\nv 0 0 0\nv 0.1 0 0\nv 0.1 0.2 0\nv 0 0.2 0.3\nvn 0 0 1\nf 1//1 2//1 3//1 -1//1\n";
    let [a, b, c, d] = [[0, 0, 0], [100, 0, 0], [100, 200, 0], [0, 200, 600]];
    assert_eq!(corners("plate.obj", text), [a, b, c, a, c, d]);
}

/// A solid of one facet in a text STL file, which is `x` m wide.
fn solid(name: &str, x: f64) -> String {
    format!(
        "solid{name}\nfacet normal -1.#IND 0 0\nouter loop\nvertex 0 0 0\nvertex {x} 0 0\nvertex 0 1e-1 0\nendloop\nendfacet\nendsolid\n"
    )
}

/// A binary STL file of the `count` that it announces, with two such facets.
fn binary_stl(count: u32) -> Vec<u8> {
    let facet = |x: f32| [0.0, 0.0, 1.0, 0.0, 0.0, 0.0, x, 0.0, 0.0, 0.0, 0.1, 0.0_f32].map(f32::to_le_bytes);
    let (title, facets) = (format!("{:80}", "solid of a CAD program"), [0.1, 0.9].map(facet));
    [
        title.as_bytes(),
        &count.to_le_bytes(),
        facets[0].as_flattened(),
        &[0; 2],
        facets[1].as_flattened(),
        &[0; 2],
    ]
    .concat()
}

#[test]
fn every_solid_of_an_stl_file_is_read_however_it_is_spelt() {
    let both = [[0, 0, 0], [100, 0, 0], [0, 100, 0], [0, 0, 0], [900, 0, 0], [0, 100, 0]];
    let text = solid(" Träger", 0.1) + &solid("", 0.9);
    for spelt in [format!("\u{feff}{text}"), format!("\n{}", text.to_uppercase()), text.replace('\n', "\r\n")]
    {
        assert_eq!(corners("boom.stl", spelt), both);
    }
    assert_eq!(corners("boom.STL", binary_stl(2)), both);
}

#[test]
fn an_stl_file_that_may_hold_more_than_can_be_read_is_not_used() {
    let cut_short = solid("", 0.1).replace("endsolid", "").into_bytes();
    for (bytes, cause) in [(binary_stl(1), "announces 1 facets, and holds 2"), (cut_short, "`endsolid`")] {
        let desk = Desk::new();
        std::fs::write(desk.path("boom.stl"), bytes).unwrap();
        init(&desk, "", "boom.stl").prints(&["boom cannot be guarded", cause]);
    }
}

#[test]
fn one_mesh_that_cannot_be_used_is_refused_until_it_is_waived_and_the_rest_stays_guarded() {
    let (desk, urdf) = (Desk::new(), "cell/heavy7.urdf");
    let mesh = r#"<link name="tool"><collision><geometry><mesh filename="empty.stl"/></geometry></collision></link>"#;
    desk.edit(urdf, r#"<link name="tool"/>"#, mesh);
    desk.write("cell/empty.stl", "");
    desk.run(&format!("init arm --urdf {urdf} --acceleration-time 1"))
        .exits(0)
        .prints(&["tool cannot be guarded"]);
    desk.run("check arm").refuses(&["empty.stl", "[waive]"]);
    desk.write("arm/cell.toml", &(desk.read("arm/cell.toml") + "[waive]\nshapes = ['tool']"));
    desk.run("check arm").exits(0).prints(&["waived: a mesh of tool cannot be used"]);
    assert!(Cell::load(desk.path("arm").to_str().unwrap()).unwrap().geometry.is_some());
}

#[test]
fn init_names_at_once_each_link_whose_mesh_cannot_be_used() {
    let endless = collada(r##"<node id="loop"><instance_node url="#loop"/></node>"##);
    let outside = collada(r#"<node><instance_geometry url="other.dae#plate"/></node>"#);
    for (name, text, cause) in [
        ("absent.stl", None, "is not found"),
        ("boom.ply", Some("ply"), "convert it to STL, OBJ or Collada"),
        ("boom.obj", Some("v 0 0 0\nv 900 0 0\nv 0 900 0\nf 1 2 3"), "scale of 0.001"),
        ("boom.obj", Some("v 0 0 0\nv 9e-4 0 0\nv 0 9e-4 0\nf 1 2 3"), "take the scale off"),
        ("boom.stl", Some("version https://git-lfs.github.com/spec/v1"), "git lfs pull"),
        ("boom.obj", Some("v 0 0 0\nf 1 2 3"), "is not an OBJ file"),
        ("boom.dae", Some(&endless), "nests over 64 deep"),
        ("boom.dae", Some(&outside), "line 11: <instance_geometry> points to nothing"),
    ] {
        let desk = Desk::new();
        text.into_iter().for_each(|text| desk.write(name, text));
        init(&desk, "", name).prints(&["boom cannot be guarded", name, cause, "no [geometry]"]);
    }
}

#[test]
fn soft_limits_are_the_jobs_range() {
    let desk = Desk::new();
    init(
        &desk,
        r#"<safety_controller soft_lower_limit="-3" soft_upper_limit="1" k_velocity="0"/>"#,
        "absent.stl",
    );
    let job = Cell::load(desk.path("one").to_str().unwrap()).unwrap().joints[0].job;
    assert_eq!((job.lower, job.upper), (-2.0, 1.0));
    desk.write("limits.yaml", "joint_limits: { slew: { min_position: -1.5, max_position: 2 } }");
    desk.run("init two --urdf one.urdf --kinematic-only --limits limits.yaml").exits(0);
    let job = Cell::load(desk.path("two").to_str().unwrap()).unwrap().joints[0].job;
    assert_eq!((job.lower, job.upper), (-1.5, 1.0));
    desk.write("past.csv", "t,q1\n0,1.2\n0.004,1.2\n0.008,1.2\n0.012,1.2");
    assert_has(
        &desk.run("verify one past.csv --json").exits(1).json(),
        json!({ "first": { "rule": "position" } }),
    );
}

#[test]
fn an_arm_with_many_joints_gets_a_cycle_that_its_bus_can_carry_and_stops_tabled_for_the_tools_own_axes() {
    let joint = |name: &str, parent: &str| {
        format!(
            r#"<link name="{name}"/><joint name="{name}" type="revolute"><parent link="{parent}"/><child link="{name}"/>
            <origin xyz="0 0 0.2"/><axis xyz="0 1 0"/><limit lower="-1" upper="1" velocity="1" acceleration="2"/></joint>"#
        )
    };
    let arm: String = (1..=9).map(|n| joint(&format!("axis{n}"), &format!("axis{}", n - 1))).collect();
    let desk = Desk::new();
    let table = joint("a_table", "axis0");
    desk.write("long.urdf", &format!(r#"<robot name="long"><link name="axis0"/>{table}{arm}</robot>"#));
    desk.run("init long --urdf long.urdf --kinematic-only").exits(0);
    desk.run("check long --report long.html").exits(0);
    let page = desk.read("long.html");
    assert!(page.contains("<h3>axis3</h3>") && !page.contains("<h3>a_table</h3>") && !page.contains('∞'));
}

#[test]
fn a_base_in_millimetres_or_degrees_is_refused() {
    let desk = Desk::new();
    let toml = desk.read("cell/cell.toml");
    for (setting, cause) in
        [("base-xyz = [0, 0, 750]", "not in mm"), ("base-rpy = [180, 0, 0]", "not in degrees")]
    {
        desk.write("cell/cell.toml", &toml.replace("[robot]\n", &format!("[robot]\n{setting}\n")));
        desk.run("check cell").refuses(&["cell/cell.toml:", cause]);
    }
}

#[test]
#[ignore = "needs the shared data"]
fn an_excavators_collada_meshes_are_those_that_trimesh_reads() {
    let (desk, folder) = (Desk::with_shared_data(), "data/arms/hitachi_zx200/zx200_description/meshes");
    for part in ["arm", "body", "boom", "bucket", "crawler"] {
        let file = desk.path(&format!("{folder}/zx200-{part}.dae"));
        let script = "import json, sys, trimesh; m = trimesh.load_mesh(sys.argv[1], process=False); \
                      print(json.dumps([len(m.faces), m.area, *m.bounds.flat]))";
        let theirs = std::process::Command::new("python3").args(["-c", script]).arg(&file).output().unwrap();
        let theirs: Vec<f64> = serde_json::from_slice(&theirs.stdout).expect("trimesh reads it");

        let mesh = armwarden_dynamics::collada_triangles(&std::fs::read_to_string(file).unwrap()).unwrap();
        let area: f64 = mesh.iter().map(|[a, b, c]| 0.5 * (b - a).cross(&(c - a)).norm()).sum();
        let points = || mesh.iter().flatten().copied();
        let (low, high) =
            (points().reduce(|a, b| a.inf(&b)).unwrap(), points().reduce(|a, b| a.sup(&b)).unwrap());
        let ours = [mesh.len() as f64, area, low.x, low.y, low.z, high.x, high.y, high.z];
        assert!(
            ours.iter().zip(&theirs).all(|(ours, theirs)| (ours - theirs).abs() < 1e-4),
            "{ours:?}, {theirs:?}"
        );
    }
}
