"""Set families of models against each other, on loans that none of them was fitted on."""
