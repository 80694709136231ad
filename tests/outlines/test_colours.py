from histoview.outlines.colours import class_colour


def test_classes_shown_together_differ_in_colour_whatever_their_order():
    classes = ["Tumor", "Carcinoma", "Stroma", "Normal", *(f"class {number}" for number in range(8))]
    colours = [class_colour(each, classes) for each in classes]
    assert len(set(colours)) == len(classes)
    assert colours == [class_colour(each, classes[::-1]) for each in classes]


def test_a_class_keeps_its_colour_however_it_is_spelt_and_when_it_is_predicted():
    assert class_colour("Tumour") == class_colour("Predicted tumor", ["Stroma", "Tumor", "Fat"])
    assert class_colour("Predicted Fat") == class_colour("fat")
