from pathlib import Path

import pytest

from irtsim import InputError, read_booklets

CASES = Path(__file__).parent / "field_cases"


def test_read_booklets_row_names_are_items():
    assert read_booklets(CASES / "booklets_row_names.csv").items == (
        ("item1", "item2", "item3", "item4"),
        ("item3", "item4", "item5", "item6"),
    )


def test_read_booklets_columns_are_item_lists():
    booklets = read_booklets(CASES / "booklets_as_columns.csv")
    assert booklets.items == (tuple("1234"), tuple("3456"), tuple("1256"))


@pytest.mark.parametrize(
    "text",
    [
        ",q1,q2,q3\nA,1,1,0\nB,0,0,1",
        ",q1,q2,q3\n1,TRUE,TRUE,FALSE\n2,FALSE,FALSE,TRUE",
        '"A" "B"\n"q1" 1 0\n"q2" 1 0\n"q3" 0 1',
        "Form A,Form B\nq1,q3\nq2,",
        ",B1,B2\n1,q1,q3\n2,q2,NA",
        "booklet,Position 1,Position 2\n1,q1,q2\n2,q3,",
        "item,B1,B2\nq1,2,\nq2,1,\nq3,,1",
        "item,block,B1,B2\nq1,A,1,0\nq2,A,1,0\nq3,B,0,1",
        "booklet,block,item\n1,A,q1\n1,A,q2\n2,B,q3",
    ],
)
def test_read_booklets_every_layout_gives_same_lists(write_file, text):
    assert read_booklets(write_file(text)).items == (("q1", "q2"), ("q3",))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("booklet,item\n1,Q1 sad\n1,1000002\n2,Item 3", (("Q1 sad", "1000002"), ("Item 3",))),
        (",B1,B2\n0,4,7.0\n1,5,", (("4", "5"), ("7",))),
    ],
)
def test_read_booklets_labels_stay_whole(write_file, text, expected):
    assert read_booklets(write_file(text)).items == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ((CASES / "booklets_of_blocks.csv").read_text(), "'cluster' lists blocks.*each item"),
        ("Booklet,Block 1,Block 2\n1,1,2\n2,2,3", "'block 1' lists blocks"),
        ("block,B1,B2\nA,1,0\nB,1,1", "'block' lists blocks"),
        (",x,y\nu,1,0\nv,1,1", "heading booklet or item"),
        ("B1,B2\n1,0\n1,1", "heading booklet or item"),
        (",B1,B2\nq1,1,0\nq2,1,1\nq3,?,1", "line 4 has '.' for 'b1'"),
        (",B1,B2\n1,1,3\n2,2,4\nTotal,3,7", "line 4, 'Total'"),
        ("booklet,q1,q2\n1,1,3\n2,0,1", "line 2 has '3' for 'q2'"),
        ("item,B1,B2,Total\nq1,1,0,1\nq2,0,1,1", "'total' looks like a summary"),
    ],
)
def test_read_booklets_ambiguous_table_names_cause(write_file, text, message):
    with pytest.raises(InputError, match=message):
        read_booklets(write_file(text))
