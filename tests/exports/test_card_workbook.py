import zipfile

import pandas as pd
from exports.cards import HOSTILE

from oddsmith.exports.card_workbook import write_card_workbook


def test_the_workbook_holds_the_card_and_no_formula(card, tmp_path):
    out = tmp_path / "card.xlsx"
    write_card_workbook(card, out, left_out={"{=1+1}": "forced out by hand"})
    sheets = pd.read_excel(out, sheet_name=None, engine="calamine", keep_default_na=False)

    table = card.model.table()
    for sheet in (sheets["Card"], sheets["Levels"]):
        assert sheet["Points"].tolist() == table["points"].tolist()
        assert sheet["Attribute"].tolist() == table["attribute"].tolist()
    assert sheets["Levels"]["Loans"].tolist() == table["count"].tolist()
    listed = sheets["Categories"].query("Attribute == @HOSTILE")["Category"]
    assert set(listed) == set(card.model.bins_[HOSTILE].categories) >= {"=1+1"}
    assert sheets["Left out"]["Attribute"].tolist() == ["{=1+1}"]
    assert sheets["About"].set_index("Item")["Value"]["age = refusé scores as"] == "No Answer"
    with zipfile.ZipFile(out) as parts:
        assert not any(b"<f" in parts.read(name) for name in parts.namelist() if "sheets/" in name)
