"""What a report says, as sentences and tables of text. Every format takes its words from here.

Of all the cases together: `overview` and `ranking` order them, `heading` names them, `answer` and `conclusions` say
what was found, `checklist` says what was checked, and `opening`, `case_list` and `matrix` set them side by side.

Of one case: `facts` lists its model and data, and the modules named `*_tables` and `analysis` make its tables.

`table` has the types that the formats render, and `terms` is the glossary.
"""
