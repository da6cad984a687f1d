import subprocess
import sys

import pandas as pd
import pytest
from openpyxl import Workbook

from irtsim.errors import InputError
from irtsim.io import read_items
from irtsim.items import ItemBank

BANK = ItemBank([-0.5, 1.25], [2.0, 0.5], [0.2, 0.0])
PLAIN = "item,a,b,c\nQ1,2,-0.5,0.2\nQ2,0.5,1.25,0\n"


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        (PLAIN, "plain"),
        ("beta,lambda_base,guessing\n-0.5,2,0.2\n1.25,0.5,0", "irtsim"),
        ("beta,lambda,lambda_base,guessing\n-0.5,2,4,0.2\n1.25,0.5,1,0", "slope = lambda "),
        (
            "slope,slope_se,difficulty,guessing\n2,0.1,-0.5,0.2\n0.5,0.1,1.25,0",
            "not used: slope_se",
        ),
        ("a,b,c,d\n2,-0.5,0.2,1\n0.5,1.25,0,1", "catR"),
        ("a,b,g,u\n2,-0.5,0.2,1\n0.5,1.25,0,1", "mirt's IRT"),
        ("a1,d,g,u\n2,1,0.2,1\n0.5,-0.625,0,1", "difficulty = -d / a1"),
        ("a1,a2,d,g,u\n2,0,1,0.2,1\n0.5,0,-0.625,0,1", "not used: a2"),
        ("N,M,xsi.item,guess,AXsi_.Cat1,B.Cat1.Dim1\n9,.6,-1,.2,-1,2\n9,.3,.625,0,.625,.5", "TAM"),
        ("Gussng,Dffclt,Dscrmn\n0.2,-0.5,2\n0,1.25,0.5", "ltm"),
        ("id,cats,model,par.1,par.2,par.3\nA,2,3PLM,2,-.5,.2\nB,2,2PLM,.5,1.25,NA", "irtQ"),
        ("a,b,c,d1,d2\n2,-0.5,0.2,,\n0.5,1.25,,,", "guessing = c"),
        ("a,b,c,location\n2,-0.5,0.2,1.5\n0.5,1.25,0,2", "not used: location"),
    ],
)
def test_read_items_every_layout_gives_same_bank_and_names_layout(read_content, text, layout):
    bank = read_content(text)
    assert bank == BANK
    assert layout in bank.note


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace(",", "\t").encode("utf-16"),
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("\n", ",,\n") + ",,,,\n\n",
        PLAIN.replace(",", " , ").upper(),
        PLAIN.replace("-", "−"),
        "Table 1: a and b values\n\n" + PLAIN,
        '"a" "b" "c"\n"Q1" 2 -0.5 0.2\n"Q2" 0.5 1.25 0\n',
        "     a     b    c\nQ1  2.0  -0.5  0.2 \nQ2  0.5  1.25  0\n",
        "c,b,a,\n0.2,-5e-1,2,Q1\n0,1.25,0.5,Q2\n",
        'item,a,b,c\nQ1,2,"-0,5","0,2"\nQ2,"0,5","1,25",0\n',
        "label,a,b,c,topic,order\nQ1,2,-0.5,0.2,sums,7\nQ2,0.5,1.25,0,sums,3\n",
    ],
)
def test_read_items_any_delimiter_or_encoding_gives_same_bank(read_content, content):
    bank = read_content(content)
    assert (bank, bank.names) == (BANK, ("Q1", "Q2"))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("name", ["Café 1", "Größe – “2”", "€", "Ü1", "Ítem ñ", "Øl"])
def test_read_items_non_ascii_names_survive_both_encodings(read_content, encoding, name):
    assert read_content(PLAIN.replace("Q1", name).encode(encoding)).names == (name, "Q2")


def test_read_items_single_column_with_decimal_commas_is_one_column(read_content):
    assert read_content("b\n1,5\n2,25\n") == ItemBank([1.5, 2.25])


def test_read_items_xlsx_and_parquet_give_same_bank(read_content, tmp_path):
    frame = pd.DataFrame({"a": [2, 0.5], "b": [-0.5, 1.25], "c": [0.2, 0]}, index=["Q1", "Q2"])
    frame.to_excel(tmp_path / "items.xlsx", startrow=2)
    frame.to_parquet(tmp_path / "items.parquet")
    for name in ("items.xlsx", "items.parquet"):
        bank = read_items(tmp_path / name)
        assert (bank, bank.names) == (BANK, ("Q1", "Q2"))
        with pytest.raises(InputError, match=f"{name}: this is not"):
            read_content(PLAIN, name)


def test_read_items_workbook_with_two_tables_raises(tmp_path):
    workbook, path = Workbook(), tmp_path / "items.xlsx"
    workbook.active.append(["Notes"])
    for title in ("Form A", "Form B"):
        sheet = workbook.create_sheet(title)
        sheet.append(["a", "b"])
        sheet.append([1.5, 0.25])
        workbook.save(path)
        if title == "Form A":
            assert read_items(path) == ItemBank([0.25], [1.5])
    with pytest.raises(InputError, match="'Form A', 'Form B'"):
        read_items(path)


def test_read_items_scaling_constant_multiplies_only_slopes(read_content):
    bank = read_content("a1,d,g,u\n5.742,-2.248,0,1\n", D=1.702)
    assert (bank.beta[0], bank.lambda_base[0]) == pytest.approx((0.3915, 9.7729), abs=1e-4)
    assert "1.702" in bank.note


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",a1,a2,d,g,u\nQ1,1,0,0,0,1\nQ2,1,0.4,0,0,1", "'Q2'.*another dimension"),
        ("item,AXsi_.Cat1,B.Cat1.Dim1,B.Cat1.Dim2\nQ1,0,0,1", "'Q1'.*another dimension"),
        (",a1,d,g,u,d1,d2\nQ1,1,0,0,1,NA,NA\nQ2,1,NA,NA,NA,-1,1", "'Q2'.*must increase"),
        (",a,b1,b2\nQ1,1,-1,1", "'Q1'.*polytomous"),
        ("item,alpha,beta,tau.Cat1,tau.Cat2\nQ1,1,0,NA,NA\nQ2,1,0,-1,1", "'Q1'.*guessing"),
        ("item,AXsi_.Cat1,AXsi_.Cat2,B.Cat1.Dim1,B.Cat2.Dim1\nQ1,1,2,1,3", "'Q1'.*nominal"),
        ("a,b,b1,b2,family\n1,0.5,-1,1,gpcm", "not the mean of its thresholds"),
        ("a,b1,b2,b3,family\n1,-1,,1,grm", "'item1'.*blanks after the last"),
        ("a,b1,b3,family\n1,-1,1,grm", "are not one of"),
        ("item,a,b\n,-,-\nQ1,1,0", r"line 2\) has no value"),
        ("a,b,c\n1,0,25%", "'25%' for 'c'"),
        ("a,b\n1.2 (0.1),0", r"'1.2 \(0.1\)' for 'a'"),
        ("a,b\n,0", "no value for 'a'"),
        ("a,b1,b2,family\n1,0.5,0,gpcm\n1,-1,1,gpcm", "'item1'.*may be padding"),
        ("MEASURE,STATUS,COUNT,SCORE\n0,-3,0,0", "not estimated"),
        ("id,b\n1,0,5\n2,-1,2", "line 2 has 3 fields"),
        ("a,b,family\n1,0,nominal", "irtsim knows these families: logistic, 4pl"),
        ("a,b,model\n1,0,GPCM", "is gpcm, but has no thresholds"),
        ("a,b,Step 1,Step 2\n1,0,-1,1", "step 1 = -1: it looks polytomous"),
        ("a,b,x_1,x_2\n1,0,-1.5,1.5", "x_1 = -1.5: it looks polytomous"),
        ("item,alpha,beta\nQ1,1,0", r"3PL's guessing.*model\$item"),
        (",xsi,se.xsi\nQ1,1,0.1", r"omits slopes.*model\$item"),
        ("difficulty,discrimination\n.8,.3\n.5,.4\n.3,.2", "classical"),
        ("difficulty\n80\n55\n31", "classical"),
        (",beta\nbeta I1,1\nbeta I2,-1", "easiness"),
        ("a,c,b\n1.2,-0.6,0.5\n0.8,0.2,-0.25", "flexMIRT"),
        ("ENTRY,MEASURE,COUNT,SCORE,NAME\n1,0.5,90,200,U1", "'U1'.*polytomous"),
        ('"","Steep","Hard"\n"I1",1.5,0.2', r"\['steep', 'hard'\].*columns={.slope"),
        ("pos;key;pa;pb\n1;A;2.4;0.7\n2;B;1.7;1.4", r"\['pos', 'key', 'pa', 'pb'\]"),
        ("a,b,c,d\n1,0,0.2,1\n1,0,0.2,95", "'item2'.*upper_asymptote must be .* at most 1"),
        ("a,b,c,d\n1,-0.5,0.2,0.5\n2,-0.4,0.2,0.8", "'d' is −a·b"),
        ("a,b,c,d\n1,0,0,0.05\n2,1,0,0.1", "'d' has .* slip probability"),
        (",a1,d,g,u\nQ1,1,0,0.3,0.2", "upper_asymptote must be above the item's guessing"),
        ("item,a,b\nQ1,1,0\nQ2,1,NA", r"'Q2' \(line 3\) has no value for 'b'"),
        ("item,a,b\nQ1,1,0\nQ2,1", "'Q2'.*no value"),
        ("item,a,b\nQ1,1,-999", "'Q1'.*missing-value code"),
        ("item,a,b\nQ1,1e999,0", "'Q1'.*not a finite number"),
        ("item,a,b\nQ1,-0.2,0", "'Q1'.*positive"),
        ("item,a,b,c\nQ1,1,0,20", "'Q1'.*guessing"),
        (PLAIN + "Mean,1.25,0.375,0.1", "summary row"),
        (",item,a,b\n1,Q1,1,0\n2,Q2,1,1\nTotal,,2,1", "line 4, 'Total'"),
        (PLAIN + "Q1,1,0,0", "'Q1'.*2 times"),
        ("a,d\n1,0.5", "are not one of"),
        ("a,c\n1,0.5", "are not one of"),
        ("b,discr\n0,1.3\n1,-0.8", "'discr'.*slope"),
        ("a,b,pseudo\n1,0,0.2\n1,1,0.1", "'pseudo'.*guessing"),
        ("a,b\n1.1,0.5,0.2\n0.9,1,0.2", "line 2 has 3 fields"),
        ("a;b\n1.234;0,5", "one decimal mark"),
        ('a,b,note\n1,0,"odd\n1,1,fine', "quotation mark"),
        ("a,b,b\n1,0,1", "two columns"),
        ("1.2,0.5\n0.8,1", "no header"),
        ("a,b\n", "no rows"),
        ("", "empty"),
        ("b\n" + "0\n" * 5001, "limit of 5,000"),
        (bytes(range(256)), "items.csv"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_read_items_invalid_table_names_cause(read_content, text, message):
    with pytest.raises(InputError, match=message):
        read_content(text)


def test_read_items_missing_file_or_invalid_option_raises(read_content, tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(InputError, match="cannot be read"):
            read_items(path)
    with pytest.raises(InputError, match="D: should be greater than 0"):
        read_content(PLAIN, D=0)
    with pytest.raises(InputError, match="one common slope"):
        read_content(PLAIN, rasch=True)


def test_read_items_csv_imports_no_large_library(tmp_path):
    (tmp_path / "items.csv").write_text(PLAIN)
    code = (
        "import sys, irtsim.io; irtsim.io.read_items(sys.argv[1]);"
        "print({'pandas', 'pyarrow', 'openpyxl', 'matplotlib'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, tmp_path / "items.csv"]
    assert subprocess.check_output(command, text=True).strip() == "set()"
