import random

import pandas as pd
import pytest

from shiftkit.data.ordering import in_natural_order, natural_key

ORDERS = [
    ["2", "9", "10", "100+", "Refused"],
    ["-10", "-2", "0", "0.25", "0.5", "3"],
    ["Under $20,000", "$20,000 to $49,999", "$50,000 - $100,000", "Over $100,000", "Don't know"],
    ["Less than 10k", "10-20k", "20k to 500k", "1 million or more"],
    ["Aged under 18", "Aged 18-34", "Aged 35 and over"],
    ["<5", "5", ">5"],
    ["18 or younger", "18-24", "25+"],
    ["(-inf, -5]", "(-5, 0]", "(0, 30]", "(30, inf]"],
    ["[50,100)", "[100,200)", "[1000,2000)"],
    ["1-2", "3-10", "11-20", "21-25"],
    ["wave 2", "Wave 10"],
    ["Jan", "Feb", "Sept", "Dec"],
    ["November", "December", "January"],
    ["Nov-25", "Dec-25", "Jan-26"],
    ["Nov-2025", "December 2025", "Jan. 2026", "Unknown"],
    ["2025-Nov", "2025-Dec", "2026-Jan"],
    ["Okt 2025", "Dez 2025", "März 2026"],
    ["juin 2025", "juil. 2025", "août 2025", "févr. 2026"],
    ["11/2025", "12/2025", "1/2026"],
    ["11/25", "12/25", "01/26"],
    ["2025-11", "2026-1", "2026-10"],
    ["2025M12", "2026M1", "2026M10"],
    ["Q3 2025", "Q4 2025", "Q1 2026"],
    ["Q3'25", "Q4-25", "Q1 FY26"],
    ["3Q25", "4Q25", "1Q26"],
    ["4th quarter 2025", "1st quarter 2026", "Second quarter of 2026"],
    ["H2 2025", "H1 2026"],
    ["Week 52 2025", "Week 1 2026", "Week 10 2026"],
    ["Oct-Dec 2025", "Jan-Mar 2026", "Apr-Jun 2026"],
    ["Summer 2025", "Autumn 2025", "Spring 2026"],
    ["IV 2025", "I 2026"],
    ["122025", "012026"],
    ["12/25", "1/26"],
    ["2025年12月", "2026年1月"],
    ["w/c 29 Dec 2025", "w/c 5 Jan 2026"],
    ["Dec 23", "Dec 30", "Jan 6"],
    ["14 Feb", "21 Feb", "28 Feb", "07 Mar"],
    ["Mon", "Tue", "Friday", "Sun"],
    ["1-20", "2-10", "10.25", "11.2"],
    ["Dec-99", "Jan-00"],
]


@pytest.mark.parametrize("levels", ORDERS, ids=lambda levels: levels[0])
def test_levels_come_in_the_order_that_people_expect(levels):
    assert in_natural_order(levels[::-1]) == levels
    assert in_natural_order(random.Random(0).sample(levels, len(levels))) == levels


def test_the_order_of_a_categorical_comes_first():
    column = pd.Series(pd.Categorical(["low"], ["low", "high"]))
    assert in_natural_order(["10", "high", "9", "low"], column) == ["low", "high", "9", "10"]


def test_in_the_name_of_a_file_a_point_parts_two_numbers():
    names = ["part-1.2", "part-1.10", "part-2.0"]
    assert sorted(set(names), key=lambda name: natural_key(name, amounts=False)) == names
