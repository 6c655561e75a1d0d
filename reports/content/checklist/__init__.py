"""The list of what was checked. A report's opening says nothing of a check but what this list says.

An item is made only from the records of checks and advice that ran, so none can claim what did not happen. `items` has
the types; `draws`, `pairs` and `advice` each make the items of one case; and `gathered` joins those of all the cases.
"""
