"""Polytomous tables, mapped columns, and a table's latent mean and variance."""

import pytest

import irtsim
from irtsim import InputError, ItemBank, read_abilities, read_items


def make_mixed_bank(family):
    return ItemBank(
        None, [2, 0.5], [0, 0.25], thresholds=[[-1, 0.5], [1]], family=[family, "logistic"]
    )


@pytest.mark.parametrize(
    ("text", "family", "options"),
    [
        ("a,b1,b2,c\n2,-1,.5,\n.5,1,,.25", "grm", {"family": "GRM"}),
        ("a,b,g,u,b1,b2\n2,NA,NA,NA,-1,.5\n.5,1,.25,1,NA,NA", "gpcm", {"family": "pcm"}),
        ("a1,d1,d2,d,g,u\n2,2,-1,NA,NA,NA\n.5,NA,NA,-.5,.25,1", "grm", {}),
        (
            "a1,ak0,ak1,ak2,d0,d1,d2,d,g\n2,0,1,2,0,2,1,NA,NA\n.5,NA,NA,NA,NA,NA,NA,-.5,.25",
            "gpcm",
            {},
        ),
        (
            "guess,AXsi_.Cat1,AXsi_.Cat2,B.Cat1.Dim1,B.Cat2.Dim1\n0,-2,-1,2,4\n.25,.5,NA,.5,0",
            "gpcm",
            {},
        ),
        ("model,par.1,par.2,par.3\nGRM,2,-1,.5\n3PLM,.5,1,.25", "grm", {}),
        (
            "A,B,C,D1,D2\n2,-.25,,.75,-.75\n.5,1,.25,,",
            "gpcm",
            {
                "family": "gpcm",
                "columns": {
                    "slope": "A",
                    "difficulty": "B",
                    "guessing": "C",
                    "deviations": ["D1", "D2"],
                },
            },
        ),
        (
            "kind;s;lo;hi;luck\ngraded;2;-1;0,5;\n3PL;0,5;1;;0,25",
            "grm",
            {
                "columns": {
                    "family": "kind",
                    "slope": "s",
                    "thresholds": ["lo", "hi"],
                    "guessing": "luck",
                }
            },
        ),
    ],
)
def test_read_items_every_layout_gives_same_mixed_bank(write_file, text, family, options):
    assert read_items(write_file(text), **options) == make_mixed_bank(family)


def test_read_items_column_d0_gives_gpcm(write_file):
    expected = ItemBank(None, 2, thresholds=[[-1, 0.5]], family="gpcm")
    assert read_items(write_file("a1,d0,d1,d2\n2,0,2,1")) == expected


def test_read_items_family_contradicted_by_table_raises(write_file):
    with pytest.raises(InputError, match="is grm by the table, not gpcm"):
        read_items(write_file("a1,d1,d2\n1,1,-1"), family="gpcm")


def test_read_items_scaling_constant_column_is_applied_once(write_file):
    for text in ("a,b,c,D\n2,1,0,1.7", "slope,difficulty,D\n2,1,1.7"):
        assert (
            read_items(write_file(text))
            == read_items(write_file(text), D=1.702)
            == ItemBank([1], 3.4)
        )
    with pytest.raises(InputError, match="D was given as 2"):
        read_items(write_file(text), D=2)


def test_read_items_winsteps_ifile_gives_measures(write_file):
    text = "; ITEM title\n;ENTRY MEASURE ST COUNT SCORE IN.MSQ NAME\n 1 -1.25 1 99.0 68.0 .95 U1\n"
    items = read_items(write_file(text, "ifile.txt"))
    assert (items, items.names) == (ItemBank([-1.25]), ("U1",))


def test_read_items_invalid_mapping_names_cause(write_file):
    path = write_file("x,y,z\n1.5,0.3,0.2")
    for columns, message in (
        ({"slop": "x"}, "did you mean 'slope'"),
        ({"difficulty": "w"}, r"names 'w' for difficulty.*\['x', 'y', 'z'\]"),
        ({"slope": "x", "difficulty": "y"}, "'z'.*could hold guessing"),
    ):
        with pytest.raises(InputError, match=message):
            read_items(path, columns=columns)
    columns = {"slope": "x", "difficulty": "y", "guessing": None}
    assert read_items(path, columns=columns) == ItemBank([0.3], 1.5)


@pytest.mark.parametrize(
    ("text", "columns", "role"),
    [
        ("a,x\n2,0.5\n1,0.3", {"difficulty": "x"}, "slope"),
        ("s,x,c\n2,0.5,20\n1,0.3,25", {"slope": "s", "difficulty": "x"}, "guessing"),
        ("s,t,u,at\n1,-1,1,0\n1,-1,1,-0.7", {"slope": "s", "thresholds": ["t", "u"]}, "difficulty"),
    ],
)
def test_read_items_unmapped_parameter_column_raises(write_file, text, columns, role):
    with pytest.raises(InputError, match=f"could hold {role}"):
        read_items(write_file(text), columns=columns, family="pcm")


def test_read_abilities_mirt_heading_or_mapping_gives_theta(write_file):
    assert read_abilities(write_file('"","F1","SE_F1"\n"1",-0.75,0.5\n"2",1,0.4'))[0].tolist() == [
        -0.75,
        1,
    ]
    path = write_file('"id","EAP","w1"\n"a",-1,1\n"b",1,3')
    with pytest.raises(InputError, match=r"\['id', 'eap', 'w1'\].*columns="):
        read_abilities(path)
    with pytest.raises(InputError, match="look like weights"):
        read_abilities(write_file("F1,observed\n-1,9\n1,3", "sums.csv"))
    theta, weights = read_abilities(path, columns={"theta": "EAP", "weight": "w1"})
    assert (theta.tolist(), weights.tolist()) == ([-1, 1], [1, 3])


RASCH = '"","items.a1","items.d","means","F1"\n"Q1",1,1,0.5,%d\n"Q2",1,-1,0.5,%d\n'


def test_read_items_latent_moments_become_default_population(write_file, tmp_path):
    items = read_items(write_file(RASCH % (4, 4)))
    result = irtsim.fixed_scale(items=items)
    assert (result.population.mean, result.population.variance) == (0.5, 4)
    assert irtsim.fixed_scale(items=items, latent_params={"sigma": 1}).population.variance == 1
    irtsim.write_items(tmp_path / "out.csv", result.items)
    assert read_items(tmp_path / "out.csv").latent == (0.5, 4)
    assert irtsim.score_responses([[1, 0]], items).latent_variance == 4
    standardised = irtsim.eqc_calibrate(0.4, items=items, latent_params={"sigma": 1})
    assert irtsim.fixed_scale(items=standardised.items).rho_tilde == pytest.approx(0.4)
    assert "no latent variance" in read_items(write_file("a1,d\n1,1\n1,-1")).note
