import warnings
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import matplotlib as mpl

from oddsmith.metrics.curves import cumulative_shares
from oddsmith.reports import charts, formats


def texts_of(svg):
    return [text.text for text in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def test_labels_stay_text_and_raise_no_warning():
    labels = ["<script>", "$5 to $10", "负债率", "_hidden"]
    curve = cumulative_shares([0, 1], [0.1, 0.9])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", ResourceWarning)
        lines = charts.roc_chart(dict.fromkeys(labels, curve))
    assert set(labels) <= set(texts_of(lines))


def test_threads_draw_the_same_chart_and_leave_matplotlibs_settings_alone():
    curves, before = {"card": cumulative_shares([0, 1, 0, 1], [1, 2, 3, 4])}, mpl.rcParams.copy()
    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(charts.lorenz_chart, [curves] * 3))) == 1
    assert mpl.rcParams["svg.fonttype"] == before["svg.fonttype"] == "path"


def test_a_long_label_is_cut_by_its_width():
    assert charts.shortened("abcdefghij", 6) == "abc…ij"
    assert charts.shortened("信用卡负债", 6) == "信…债"
    assert charts.shortened("a\x00b\nc") == "a b c"


def test_p_values_and_scores_are_written_one_way():
    assert [formats.p_value(p) for p in (9.8e-9, 0.0216)] == ["< 0.001", "0.022"]
    assert [formats.score(s) for s in (530.0, 474.612, -float("inf"))] == [
        "530",
        "474.61",
        formats.BLANK,
    ]


def test_text_that_runs_right_to_left_is_set_apart_and_still_escaped():
    assert formats.isolated("<دخل شهري> 5") == "&lt;<bdi>دخل شهري</bdi>&gt; 5"


def test_prose_marks_up_commands_and_nothing_else():
    assert formats.prose("<b> `oddsmith <i>`") == "&lt;b&gt; <code>oddsmith &lt;i&gt;</code>"
