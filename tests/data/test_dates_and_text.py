"""Dates and free text as features."""

import datetime

import numpy as np
import pandas as pd
import pytest

import shiftkit
from shiftkit import Sample, ShiftkitError, ShiftkitWarning, plots
from shiftkit.data.dates import Dates
from shiftkit.data.readers import Words

DAYS = pd.Series(pd.to_datetime(["2024-03-04", "2024-12-25", None, "1999-01-13"]), name="day")


def orders(n, seed, angry=0.2, peak=60):
    """Refunds are higher at weekends, in angry notes, and for products with an even number."""
    rng = np.random.default_rng(seed)
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.triangular(0, peak, 360, n).round(), "D")
    cross, product = rng.random(n) < angry, rng.integers(150, size=n)
    notes = [
        f"{'Broken, AGAIN!' if a else 'thanks'} item{p} #{rng.integers(10**6)}"
        for a, p in zip(cross, product, strict=True)
    ]
    refund = (day.day_of_week > 4) + 1.0 * cross + (product % 2 == 0) + rng.normal(0, 0.1, n)
    return pd.DataFrame({"day": day, "note": notes, "refund": refund})


@pytest.mark.parametrize(
    "written",
    [
        *(DAYS.dt.strftime(form) for form in ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y %H:%M", "%Y/%m/%d")),
        *(DAYS.dt.strftime(form) for form in ("%d %b %Y", "%B %d, %Y", "%m/%d/%Y 12:00 AM", "%Y-%m-%dT02:00+02:00")),
        DAYS.dt.strftime("%Y%m%d").astype(float),
        DAYS.dt.date,
        DAYS.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
    ],
)
def test_a_date_is_the_same_day_however_it_is_written(written):
    expected = [(day.date() - datetime.date(1970, 1, 1)).days if pd.notna(day) else np.nan for day in DAYS]
    assert Dates.of(written, None).days(written).tolist() == pytest.approx(expected, nan_ok=True)


def test_day_and_month_are_never_guessed():
    unclear, day_first, month_first = (
        pd.Series(["03/04/2024", other], name="d") for other in ("05/06/2024", "13/06/2024", "06/13/2024")
    )
    with pytest.raises(ShiftkitError, match=r"day or the month first.*--dates"):
        Dates.of(unclear, None)
    with pytest.raises(ShiftkitError, match=r"day first in .13/06/2024., and the month first"):
        Dates.of(pd.concat([day_first, month_first], ignore_index=True), None)
    with pytest.raises(ShiftkitError, match='like the source, but row 1 has "06/13/2024"'):
        Dates.of(day_first, None).days(month_first)
    with pytest.raises(ShiftkitError, match='row 1 has "2024-13-06"'):
        Dates.of(pd.Series(["2024-01-06", "2024-13-06"], name="d"), None)
    april, march = (Dates.of(unclear, form).days(unclear)[0] for form in ("%d/%m/%Y", "%m/%d/%Y"))
    assert april - march == 30
    assert Dates.of(day_first, None).days(unclear)[0] == april


def test_times_give_their_hour():
    times = pd.Series(["06:30", "9:00 pm"], name="t")
    assert Dates.of(times, None).matrix(times).tolist() == [[6.5], [21.0]]


def test_words_match_whatever_their_case_and_script():
    words = Words.of(pd.Series(["Café, s’il", "cafe\u0301 退款", "CAFÉ!退", "退 nothing", None], name="note"))
    assert len(words.terms) == 3
    assert words.matrix(pd.Series(["café 退货", "", "tea"])).toarray().tolist() == [[3, 1, 1], [0, 0, 0], [1, 0, 0]]


def test_the_warning_names_the_option():
    with pytest.warns(ShiftkitWarning) as heard:
        shiftkit.weigh(orders(200, 0), None)
    assert ["--dates" in str(each.message) for each in heard] == [True, False]
    assert "--text" in str(heard[1].message)


@pytest.mark.parametrize("weights", ["auto", "moment-matching"])
def test_a_shift_in_dates_and_words_is_shown_and_removed(weights, tmp_path):
    source, target = orders(1500, 0), orders(1500, 1, angry=0.6, peak=140)
    found = shiftkit.weigh(source, Sample(target), "refund", weights, dates="day", text="note")
    assert (sorted(found.shifted), found.left_out) == (["day", "note"], [])
    assert np.average(source["note"].str.contains("Broken"), weights=found.values) == pytest.approx(0.6, abs=0.04)
    line = found.balance.set_index("level").loc["broken"]
    assert (line["before"], line["target"]) == pytest.approx((0.2, 0.6), abs=0.03)
    assert "broken" in [each.get_text() for each in plots.distribution(found, variable="note").get_yticklabels()]
    assert "Jul" in [each.get_text() for each in plots.distribution(found, variable="day").get_xticklabels()]


def test_a_stored_model_knows_weekdays_and_rare_words(cli):
    source, new = orders(2000, 0), orders(300, 1)
    source.assign(day=source["day"].dt.strftime("%d/%m/%Y")).to_csv("a.csv", index=False)
    cli("fit a.csv --label refund --weights uniform --learner linear --dates day=%d/%m/%Y --text note -o a.shiftkit")
    model = shiftkit.load("a.shiftkit")
    assert model.to_dict()["features"] == ["day", "note"]
    assert np.std(model.predict(new) - new["refund"]) < 0.2  # Without any one of the three effects, it is above 0.4.
