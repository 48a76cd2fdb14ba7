"""What each model takes, as data: its thinking levels, its limits and its prices.

Its modules:

    profile       `ModelProfile`, and the decisions that follow from one
    families      what Pilothouse knows of each family of models
    listing       what an entry in a server's list of models tells
    sources       puts those together with the price catalogue and the user's settings
    corrections   what a server's refusal teaches
"""
