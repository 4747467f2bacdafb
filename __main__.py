import pulumi_jupyter as jupyter

jupyter.program()
